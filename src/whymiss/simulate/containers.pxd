cimport cython

from whymiss.simulate.native cimport Entry, p_u8, probe, status, u64


@cython.final
cdef class Buffer:
    cdef p_u8 data
    cdef u64 size
    cdef p_u8 reserve(self, u64 size) except NULL nogil
    cdef p_u8 grow(self, u64 size) except NULL nogil
    cdef Buffer copy(self)


@cython.final
cdef class Table:
    cdef Entry* entries
    cdef u64 shift, count
    cdef status put(self, u64 key, u64 value) except -1 nogil
    cdef void clear(self) noexcept nogil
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


cdef inline bint mark(Sparse bits, u64 index) except -1 nogil:
    # Sets a bit in an array of words, and says whether it was clear.
    cdef u64* word = <u64*>peek(bits, index // 64)
    if word == NULL:
        word = <u64*>bits.cell(index // 64)
    if word[0] >> index % 64 & 1:
        return False
    word[0] |= 1ULL << index % 64
    return True


cdef inline bint unmark(Sparse bits, u64 index) noexcept nogil:
    # Clears a bit, and says whether it was set.
    cdef u64* word = <u64*>peek(bits, index // 64)
    if word == NULL or not word[0] >> index % 64 & 1:
        return False
    word[0] ^= 1ULL << index % 64
    return True
