from cython.cimports.whymiss.simulate.native import _Struct, u8, u16, u32

HUGE_SHIFT: int
HUGE_PAGE: int
SEVERAL: int
UNTOUCHED: int
PRESENT: int
GONE: int

class Page(_Struct):
    object: u32
    thread: u32
    site: u32
    phase: u16
    home: u16
    user: u16
    shift: u8
    state: u8
