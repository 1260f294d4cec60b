from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.dram cimport Dram
from whymiss.simulate.frames cimport Frames
from whymiss.simulate.marks cimport Marks
from whymiss.simulate.native cimport MAX_LEVELS, Context, Front, Totals, i64, p_u64, pp_u64, status, u64
from whymiss.simulate.walker cimport Walker


cdef class Port:
    cdef u64 line_size
    cdef status access(self, u64 key, u64 size, u64 kind, u64 row) except -1 nogil
    cdef bint visit(self, u64 key, u64 size, u64 kind, u64 row, bint has_missed) except -1 nogil
    cdef status stream(self, u64 key, u64 size, u64 row) except -1 nogil


cdef class Core(Port):
    cdef Front* front
    cdef Marks* marks
    cdef Buffer memory, clock_memory
    cdef list units
    cdef Dram dram
    cdef Frames frames
    cdef Walker walker
    cdef p_u64 clock
    cdef pp_u64 costs
    cdef Totals* totals
    cdef u64 node, levels, private_levels
    cdef u64[8] latencies
    cdef u64[MAX_LEVELS] groups
    cdef bint writes_through, has_prefetchers
    cdef readonly u64 missed, streamed
    cdef void resume(self, Context* context) noexcept nogil
    cdef status drain(self) except -1 nogil
    cdef status submit(self) except -1 nogil
    cdef status finish_prefetches(self) except -1 nogil
    cdef u64 levels_apart(self, Core other) noexcept nogil
    cdef void trap(self, u64 start, u64 size) noexcept nogil
    cdef i64 way_of(self, u64 key) noexcept nogil
    cdef bint holds(self, u64 start, u64 size, u64 levels) noexcept nogil
    cdef u64 expel(self, u64 start, u64 size, u64 levels) noexcept nogil
