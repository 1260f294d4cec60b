cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport u64
from whymiss.simulate.objects cimport Census


cdef struct Sighting:
    u64 start, size, time
    u64 site, rival  # the latter had a block there just before


@cython.final
cdef class Spread:
    cdef u64 low, high, blocks, reach
    cdef Spread copy(self)
    cdef add(self, u64 start, u64 size)
    cdef bint covers(self, u64 address) noexcept


@cython.final
cdef class Unlogged:
    cdef Census logged, sampled
    cdef Buffer recent
    cdef bint has_any
    cdef dict live, sites, spreads
    cdef allocate(self, u64 start, u64 size, u64 object, u64 time)
    cdef free(self, u64 start)
    cdef tuple suspects(self, u64 address, u64 time)
    cdef u64 site_of(self, u64 object) except? 0
    cdef Sighting* sighting(self, u64 grain) noexcept
