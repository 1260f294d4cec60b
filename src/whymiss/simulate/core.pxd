from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport Context, Front, Totals, p_u64, pp_u64, status, u64


cdef class Core:
    cdef Front* front
    cdef Buffer memory, clock_memory
    cdef p_u64 clock
    cdef pp_u64 costs
    cdef Totals* totals
    cdef u64 line_size
    cdef u64[8] latencies
    cdef bint writes_through
    cdef readonly u64 missed, streamed
    cdef void resume(self, Context* context) noexcept nogil
    cdef status access(self, u64 key, u64 size, u64 kind, u64 row) except -1 nogil
    cdef bint visit(self, u64 key, u64 size, u64 kind, u64 row, bint has_missed) except -1 nogil
    cdef status stream(self, u64 key, u64 size, u64 row) except -1 nogil
    cdef status drain(self) except -1 nogil
