cimport cython

from whymiss.simulate.bus.accounts cimport Transfer
from whymiss.simulate.bus.arbiter cimport Arbiter
from whymiss.simulate.bus.source cimport Source
from whymiss.simulate.containers cimport Buffer, Sparse
from whymiss.simulate.frames cimport Frames
from whymiss.simulate.native cimport i64, status, u32, u64
from whymiss.simulate.numa cimport Memory
from whymiss.simulate.paging cimport PageTable
from whymiss.simulate.threads cimport Gap
from whymiss.simulate.traffic cimport Traffic

cdef struct Owner:
    u32 process
    u32 thread
    u32 object
    u32 node  # + 1


@cython.final
cdef class BusInterface:
    cdef Gap before
    cdef readonly Arbiter arbiter
    cdef Memory memory
    cdef Frames frames
    cdef Sparse owners
    cdef void* source
    cdef Buffer request_memory
    cdef u64 line_size, process, thread, count
    cdef bint has_nodes
    cdef Gap after
    cdef void resume(self, Source source, u64 cycles) noexcept nogil
    cdef i64 settle(self, u64 cycles, bint may_lag) except -1 nogil
    cdef status fetch(self, u64 key, u64 cause, u64 object, u64 node) except -1 nogil
    cdef status write_back(self, u64 key, u64 node) except -1 nogil
    cdef status transfer(self, u64 key, u64 size, u64 cause, u64 object, u64 node) except -1 nogil
    cdef inline Owner* owner_of(self, u64 key) except NULL nogil
    cdef inline void describe(self, u64 key, u64 object, u64 node, Owner* owner) noexcept nogil
    cdef inline status send(self, u64 key, u64 size, u64 cause, Owner* owner) except -1 nogil
