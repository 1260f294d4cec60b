from cython.cimports.whymiss.simulate.native import _Struct

class Sighting(_Struct):
    start: int
    size: int
    object: int
    time: int
