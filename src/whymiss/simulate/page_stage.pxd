cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport Miss, Totals, p_u64, u64


@cython.final
cdef class PageStage:
    cdef PageStage below
    cdef Buffer memory
    cdef u64 column, miss_latency, set_mask, ways, stride
    cdef Miss* serve(self, Miss* misses, Miss* end, p_u64 costs, Totals* totals) noexcept nogil
    cdef Miss* charge(self, Miss* misses, Miss* end, p_u64 costs, Totals* totals) noexcept nogil
