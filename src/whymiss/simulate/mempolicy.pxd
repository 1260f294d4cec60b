cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport u64


@cython.final
cdef class Policy:
    cdef readonly frozenset nodes
    cdef bint interleaves
    cdef Buffer homes
    cdef u64 count
    cdef u64 home(self, u64 page_number, u64 node) noexcept nogil
