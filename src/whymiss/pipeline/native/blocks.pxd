from whymiss.pipeline.native.unlogged cimport Unlogged
from whymiss.simulate.containers cimport Buffer, Table
from whymiss.simulate.extents cimport ExtentMap
from whymiss.simulate.heap cimport Heap
from whymiss.simulate.native cimport Block, u64
from whymiss.simulate.objects cimport Census, Objects


cdef class Blocks:
    cdef Objects objects
    cdef Census census
    cdef Heap heap
    cdef Buffer guards
    cdef ExtentMap extents
    cdef Unlogged unlogged
    cdef Table by_tag
    cdef void find(self, u64 address, Block* found) noexcept
    cdef apply(self, u64 time, u64 address, u64 size, u64 tag, origin_of)
    cdef u64 object_of(self, u64 tag, origin_of) except? 0
