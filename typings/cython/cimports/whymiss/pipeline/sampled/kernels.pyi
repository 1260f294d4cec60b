from cython.cimports.whymiss.simulate.native import _Struct

class Tally(_Struct):
    weight: float
    cycles: float
    squares: float
    burden: float
    untimed: float
    samples: int
    timed: int
    low: int
    high: int
    step: int
    started: int
    ended: int

class Stretch(_Struct):
    start: int
    since: int
    label: int
