cimport cython

from whymiss.simulate.back cimport Back, Batch
from whymiss.simulate.core cimport Core
from whymiss.simulate.directory cimport Directory
from whymiss.simulate.native cimport Context, Miss, i64, status, u64
from whymiss.simulate.page_stage cimport PageStage
from whymiss.simulate.prefetch.unit cimport Unit
from whymiss.simulate.relay cimport Relay
from whymiss.simulate.shadow cimport Shadow
from whymiss.simulate.stage cimport Stage


cdef class ExpressCore(Core):
    cdef Stage stage
    cdef Shadow shadow
    cdef Unit unit
    cdef Back back
    cdef Relay relay
    cdef Batch* batch
    cdef u64 per_column
    cdef bint may_run_ahead
    cdef Miss* full
    cdef void resume(self, Context* context) noexcept nogil
    cdef bint visit(self, u64 key, u64 size, u64 kind, u64 row, bint has_missed) except -1 nogil
    cdef status stream(self, u64 key, u64 size, u64 row) except -1 nogil
    @cython.final
    cdef inline status learn_page_size(self, u64 key) except -1 nogil
    @cython.final
    cdef inline void judge(self, Miss* miss, u64 way) noexcept nogil
    @cython.final
    cdef inline status follow_up(self, u64 key, u64 way, u64 row, bint missed) except -1 nogil
    @cython.final
    cdef inline status fetch_ahead(self, u64 line, u64 row, u64 stamp, u64 ways) except -1 nogil
    cdef void drop(self, u64 way) noexcept nogil
    cdef status prepare_miss(self) except -1 nogil
    cdef status drain(self) except -1 nogil
    cdef status submit(self) except -1 nogil
    @cython.final
    cdef inline void close_batch(self) noexcept nogil
    @cython.final
    cdef inline void make_room(self) noexcept nogil
    @cython.final
    cdef inline void set_limit(self) noexcept nogil
    cdef i64 way_of(self, u64 key) noexcept nogil
    cdef bint holds(self, u64 start, u64 size, u64 levels) noexcept nogil
    cdef u64 expel(self, u64 start, u64 size, u64 levels) noexcept nogil
