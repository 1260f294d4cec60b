cimport cython

from whymiss.simulate.containers cimport Sparse, Table
from whymiss.simulate.native cimport Context, u64
from whymiss.simulate.space cimport AddressSpace

cdef enum:
    MOST_MASKS = 16


@cython.final
cdef class Colouring:
    cdef Sparse frames
    cdef Table pages, palettes
    cdef dict flags
    cdef Context** context
    cdef u64[MOST_MASKS] masks
    cdef u64 mask_count, offset, page_size
    cdef u64 physical(self, u64 key) noexcept nogil
    cdef u64 key_of(self, u64 address) noexcept nogil
    cdef u64 allot(self, u64 page) except? 0 nogil
    cdef u64 colour_of(self, u64 frame) noexcept nogil
