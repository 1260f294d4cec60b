from whymiss.simulate.containers cimport Table
from whymiss.simulate.native cimport i64, u64


cdef struct Tally:  # as kernels.TALLY
    double weight, cycles, squares, burden, untimed
    i64 samples, timed, low, high, step
    u64 started, ended


cdef struct Stretch:  # as kernels.STRETCH
    u64 start, since, label
