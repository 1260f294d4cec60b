cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport status, u64
from whymiss.simulate.paging cimport PageTable
from whymiss.simulate.space cimport AddressSpace
from whymiss.simulate.traffic cimport Books, Traffic, Trail


@cython.final
cdef class Memory:
    cdef object machine
    cdef Books books
    cdef dict processes
    cdef list retired
    cdef Buffer directory, trail_memory
    cdef Trail* trails
    cdef u64 line_size
    cpdef bint fetch(self, u64 key, u64 node, u64 thread, u64 site, u64 object) except -1 nogil
    cpdef bint stream(self, u64 key, u64 node, u64 thread, u64 site, u64 object) except -1 nogil
    cpdef status write_back(self, u64 key, u64 node) except -1 nogil
    cpdef bint is_huge(self, u64 key) noexcept nogil
    cdef inline bint count(
        self, u64 direction, u64 key, u64 node, u64 thread, u64 site, u64 object
    ) except -1 nogil
    cdef status blaze(self, Trail* trail, u64 key, u64 node, u64 who) except -1 nogil
    cdef void forget_trails(self) noexcept nogil
    cdef inline void* find(self, u64 key) except NULL nogil
    cdef status adopt(self, u64 number) except -1 with gil
    cdef Traffic start(self, u64 number, u64 process, PageTable parent)
