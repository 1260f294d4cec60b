from cython.cimports.whymiss.simulate.native import _Struct

class Sighting(_Struct):
    start: int
    size: int
    site: int
    rival: int
    time: int
