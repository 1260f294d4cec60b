cimport cython

from whymiss.simulate.containers cimport Buffer, Sparse, Table
from whymiss.simulate.extents cimport ExtentMap
from whymiss.simulate.heap cimport Heap
from whymiss.simulate.landmarks cimport Landmarks
from whymiss.simulate.native cimport Block, Location, Site, p_u64, status, u64
from whymiss.simulate.objects cimport Census, Objects
from whymiss.simulate.stack cimport CallStack


@cython.final
cdef class AddressSpace:
    cdef object numbers
    cdef u64 key, barriers, phase
    cdef Objects objects
    cdef Buffer guard_memory, region_memory
    cdef public object directory, remap
    cdef p_u64 guards
    cdef Census census
    cdef Heap heap
    cdef ExtentMap extents, arenas, stacks
    cdef Landmarks landmarks
    cdef Sparse pools
    cdef Table pooled
    cdef bint has_pools
    cdef list call_stacks
    cdef object seen
    cdef void find_block(self, u64 address, Block* found) noexcept nogil
    cdef status allocate(self, u64 start, u64 size, CallStack stack, bint from_pool) except -1 nogil
    cdef status carve(self, u64 start, u64 size) except -1 nogil
    cdef status add_pool(self, Block* block, u64 flags) except -1 nogil
    cdef status free(self, u64 start, bint from_pool) except -1 nogil
    cdef status drop_names(self, u64 start, u64 size) except -1 with gil
    cdef status add_arena(self, u64 start, u64 end) except -1 with gil
    cdef status locate(self, u64 address, Site* site, CallStack stack, Location* found) except -1 nogil
    cdef status search(self, u64 address, CallStack stack, Location* found) except -1 nogil
    cdef inline status locate_beyond_frames(self, u64 address, Location* found) except -1 nogil
