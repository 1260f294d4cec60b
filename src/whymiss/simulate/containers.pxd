cimport cython

from whymiss.simulate.native cimport Entry, p_u8, probe, status, u64


@cython.final
cdef class Buffer:
    cdef p_u8 data
    cdef u64 size
    cdef p_u8 reserve(self, u64 size) except NULL nogil
    cdef Buffer copy(self)


@cython.final
cdef class Table:
    cdef Entry* entries
    cdef u64 shift, count
    cdef status put(self, u64 key, u64 value) except -1 nogil
    cdef status resize(self, u64 shift) except -1 nogil


@cython.final
@cython.no_gc
cdef class Sparse:
    cdef Table leaves
    cdef u64 cell_size
    cdef p_u8 cell(self, u64 index) except NULL nogil
    cdef Sparse copy(self)


cdef inline u64 look_up(Table table, u64 key) noexcept nogil:
    # 0 if it is absent.
    return probe(table.entries, table.shift, key).value


cdef enum:
    LEAF_CELLS = 4096

cdef inline p_u8 peek(Sparse array, u64 index) noexcept nogil:
    # NULL if no cell of that leaf was ever written.
    cdef u64 leaf = look_up(array.leaves, index // LEAF_CELLS + 1)
    return <p_u8>leaf + index % LEAF_CELLS * array.cell_size if leaf else NULL
