cimport cython

from whymiss.simulate.bus.accounts cimport DEMAND
from whymiss.simulate.bus.interface cimport BusInterface
from whymiss.simulate.bus.source cimport Source
from whymiss.simulate.colouring cimport Colouring
from whymiss.simulate.frames cimport Frames
from whymiss.simulate.native cimport LOCAL_DRAM, Context, i64, p_u64, status, u64
from whymiss.simulate.numa cimport Memory


@cython.final
cdef class Dram:
    cdef Memory memory
    cdef Frames frames
    cdef readonly BusInterface bus
    cdef Context* context
    cdef bint has_nodes, is_attentive, is_bypassed
    cdef u64 line_size
    cdef i64 remote_delay
    cdef bint fetch(self, u64 key, p_u64 row, u64 cause) except -1 nogil
    cdef status fetch_ahead(self, u64 key, p_u64 row) except -1 nogil
    cdef status walk(self, u64 key, p_u64 row) except -1 nogil
    cdef inline u64 object_of(self, u64 key, p_u64 row) noexcept nogil
    cdef status stream(self, u64 key, p_u64 row) except -1 nogil
    cdef status write_back(self, u64 key) except -1 nogil


cdef inline bint read_line(Dram dram, u64 key, p_u64 row) except -1 nogil:
    # A line has missed every cache. Says whether it comes from another node's memory.
    if dram.is_attentive:
        return dram.fetch(key, row, DEMAND)
    row[LOCAL_DRAM] += not dram.is_bypassed
    return False
