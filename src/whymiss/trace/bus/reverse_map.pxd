cimport cython

from whymiss.simulate.containers cimport Table
from whymiss.simulate.native cimport p_u8, p_u64, status, u64


@cython.final
cdef class ReverseMap:
    cdef object trace
    cdef Table holders
    cdef p_u8 is_set
    cdef p_u64 frames
    cdef u64 count, next, shift
    cdef bint has_tags, has_begun, has_ended
    cdef readonly u64 contested
    cdef status apply(self) except -1
    cdef status follow(self, u64 address) except -1
