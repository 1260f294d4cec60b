cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.extents cimport store
from whymiss.simulate.native cimport Layout, Location, Piece, status, u64
from whymiss.simulate.objects cimport Objects


@cython.final
cdef class Layouts:
    cdef Objects objects
    cdef object ask
    cdef public object is_urgent
    cdef Buffer functions, pieces
    cdef u64 piece_count
    cdef inline Layout* of(self, u64 function) except NULL nogil
    cdef status prepare(self, u64 function, Layout* layout) except -1 with gil
    cdef inline Piece* piece(self, Layout* layout, u64 offset) noexcept nogil
    cdef status locate(self, u64 function, u64 cfa, u64 address, Location* found) except -1 nogil
    cdef bint has_variable(self, u64 function, u64 cfa, u64 address) except -1 nogil
