cimport cython

from whymiss.simulate.containers cimport Buffer, Sparse
from whymiss.simulate.native cimport u64
from whymiss.simulate.objects cimport Census


cdef struct Sighting:
    u64 start, size, object, time


@cython.final
cdef class Unlogged:
    cdef Census logged, sampled
    cdef Sparse by_page
    cdef Buffer recent
    cdef bint has_any
    cdef dict live
    cdef allocate(self, u64 start, u64 size, u64 object, u64 time)
    cdef free(self, u64 start)
    cdef u64 guess(self, u64 address, u64 time) noexcept
    cdef u64 in_page(self, u64 page) noexcept
    cdef Sighting* sighting(self, u64 grain) noexcept
