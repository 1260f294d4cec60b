cimport cython

from whymiss.simulate.containers cimport Buffer, LEAF_CELLS, Sparse, Table, look_up
from whymiss.simulate.native cimport Block, i64, p_u32, p_u64, status, u64
from whymiss.simulate.objects cimport Census


cdef enum:
    WORD = 8
    SMALL_WORDS = 128


@cython.final
cdef class Shapes:
    cdef Table numbers
    cdef Buffer blocks
    cdef i64 number(self, u64 size, u64 object) except -1 nogil


@cython.final
cdef class Heap:
    cdef Census census
    cdef Shapes shapes
    cdef p_u64 guards
    cdef Sparse small, large
    cdef u64 tiers
    cdef bint find_small(self, u64 address, Block* found) noexcept nogil
    cdef bint find_large(self, u64 address, Block* found) noexcept nogil
    cdef inline Block* head(self, u64 tier, u64 address) noexcept nogil
    cdef status allocate(self, u64 start, u64 size, u64 object) except -1 nogil
    cdef status add_small(self, u64 start, u64 size, u64 object) except -1 nogil
    cdef status add_large(self, u64 start, u64 size, u64 object) except -1 nogil
    cdef status free(self, u64 start) except -1 nogil
    cdef status free_small(self, u64 start, p_u32 cell) except -1 nogil
    cdef status free_large(self, Block* head) except -1 nogil
    cdef inline status forget(self, u64 start, u64 size, u64 object) except -1 nogil
    cdef status clear(self, u64 start, u64 end) except -1 nogil


cdef inline p_u32 small_cell(Heap heap, u64 address) noexcept nogil:
    # As peek(), but the compiler knows the size of a cell.
    cdef p_u32 leaf = <p_u32>look_up(heap.small.leaves, address // WORD // LEAF_CELLS + 1)
    return NULL if leaf == NULL else leaf + address // WORD % LEAF_CELLS


cdef inline bint find_small(Heap heap, u64 address, Block* found) noexcept nogil:
    cdef p_u32 cell = small_cell(heap, address)
    if cell == NULL or not cell[0]:
        return False
    cdef Block* shape = <Block*>heap.shapes.blocks.data + cell[0] // SMALL_WORDS
    found.size, found.object = shape.size, shape.object
    found.start = (address // WORD - cell[0] % SMALL_WORDS) * WORD
    return address - found.start < found.size
