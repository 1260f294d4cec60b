cimport cython

from whymiss.simulate.native cimport status, u64


@cython.final
cdef class Memory:
    cdef object machine
    cpdef bint fetch(self, u64 key, u64 node, u64 thread, u64 site, u64 object) except -1 nogil
    cpdef bint stream(self, u64 key, u64 node, u64 thread, u64 site, u64 object) except -1 nogil
    cpdef status write_back(self, u64 key, u64 node) except -1 nogil
    cpdef bint is_huge(self, u64 key) noexcept nogil
