from cython.cimports.whymiss.simulate.native import _Struct, u32

class Owner(_Struct):
    process: u32
    thread: u32
    object: u32
    node: u32
