cimport cython

from whymiss.simulate.native cimport u64

cdef enum:
    MOST_LEVELS = 4  # of page tables
    CACHED = 32  # entries of each level but the lowest


@cython.final
cdef class Walker:
    cdef u64[MOST_LEVELS] entries, starts
    cdef u64[MOST_LEVELS * CACHED] cached
    cdef u64 page_shift, table_shift, levels
    cdef u64 walk(self, u64 key, u64 shift) noexcept nogil
