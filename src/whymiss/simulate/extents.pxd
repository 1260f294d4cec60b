cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport Piece, p_u32, u64
from whymiss.simulate.objects cimport Census


@cython.final
cdef class ExtentMap:
    cdef Buffer memory, hints
    cdef Piece* pieces
    cdef u64 count
    cdef Census census
    cdef Piece* at(self, u64 address) noexcept nogil


cdef void store(Piece* pieces, list layers)
