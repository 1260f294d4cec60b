cimport cython

from whymiss.simulate.containers cimport Buffer, Sparse
from whymiss.simulate.core cimport Core
from whymiss.simulate.dram cimport Dram
from whymiss.simulate.effects cimport Effects
from whymiss.simulate.frames cimport Frames
from whymiss.simulate.native cimport Context, Front, Totals, Ways, i64, p_u8, p_u16, p_u64, status, u64
from whymiss.simulate.prefetch.unit cimport Unit
from whymiss.simulate.shadow cimport Shadow


cdef enum:
    FETCH_TO_STORE = 2  # a request besides LOAD, STORE and PREFETCH; see Cache.request

cdef enum Policy:
    LRU, PLRU, FIFO, RANDOM


cdef class Sets:
    cdef u64 count, ways, set_mask, line_shift, line_mask, draws
    cdef Policy policy
    cdef Buffer memory, clock_memory
    cdef p_u64 tags, used, order, clock
    cdef p_u16 prints
    cdef p_u8 dirty
    cdef void move_to(self, Ways* ways) noexcept
    cdef u64 first_way(self, u64 index) noexcept nogil
    cdef i64 find(self, u64 first, u64 line) noexcept nogil
    cdef u64 victim(self, u64 first) noexcept nogil
    cdef u64 tree_victim(self, u64 first) noexcept nogil
    cdef u64 tick(self) noexcept nogil
    cdef void touch(self, u64 way) noexcept nogil
    cdef void install(self, u64 way, u64 line) noexcept nogil
    cdef void clear(self, u64 way) noexcept nogil


@cython.final
cdef class Tlb(Sets):
    cdef Tlb below
    cdef u64 column, miss_latency
    cdef Totals* totals
    cdef void resume(self, Context* context) noexcept nogil
    cdef u64 translate(self, u64 key, u64 shift, p_u64 costs) noexcept nogil


@cython.final
cdef class Cache(Sets):
    cdef Shadow shadow
    cdef Unit unit
    cdef Dram dram
    cdef Frames frames
    cdef void* seen
    cdef Totals* totals
    cdef Cache below, above, sibling
    cdef bint through, inclusive, is_victim, feeds_alone
    cdef u64 level, column, line_size, memory_latency
    cdef u64[8] latencies, requests
    cdef u64 way
    cdef Front* front
    cdef Buffer effect_memory
    cdef Effects* effects
    cdef readonly u64 bytes_in, bytes_out
    cdef void resume(self, Context* context) noexcept nogil
    cdef u64 set_of(self, u64 line) noexcept nogil
    cdef bint holds(self, u64 start, u64 size, u64 levels) noexcept nogil
    cdef u64 expel(self, u64 start, u64 size, u64 levels) noexcept nogil
    cdef i64 request(self, u64 key, u64 size, u64 kind, p_u64 costs) except -1 nogil
    cdef inline i64 serve(self, u64 key, u64 size, u64 kind, p_u64 costs) except -1 nogil
    cdef inline i64 miss(self, u64 first, u64 line, u64 size, u64 kind, p_u64 costs) except -1 nogil
    cdef inline int judge(self, u64 line) noexcept nogil
    cdef status follow_up(self, u64 key, p_u64 costs, bint missed) except -1 nogil
    cdef status fetch_ahead(self, u64 line, p_u64 costs) except -1 nogil
    cdef bint supply(self, u64 key, p_u64 costs) except -1 nogil
    cdef bint bring(self, u64 first, u64 line, p_u64 costs, bint keeps) except -1 nogil
    cdef status read_entry(self, u64 key, p_u64 costs) except -1 nogil
    cdef status pass_entry(self, u64 key, p_u64 costs) except -1 nogil
    cdef i64 write_through(self, u64 key, u64 size, p_u64 costs) except -1 nogil
    cdef inline i64 fill(self, u64 first, u64 line, bint dirty) except -1 nogil
    cdef inline status evict(self, u64 way) except -1 nogil
    cdef status write_back(self, u64 line, u64 size) except -1 nogil
    cdef status take_victim(self, u64 line, bint dirty) except -1 nogil
    cdef inline bint recall_above(self, u64 line) noexcept nogil
    cdef bint recall(self, u64 start, u64 size) noexcept nogil
    cdef bint drop(self, u64 way) noexcept nogil
    cdef status bypass(self, u64 key, u64 size) except -1 nogil


cdef class GeneralCore(Core):
    cdef Cache cache
    cdef Tlb tlb
    cdef bint has_front
    cdef i64 translate(self, u64 key, p_u64 costs) except -1 nogil
    cdef void resume(self, Context* context) noexcept nogil
    cdef bint visit(self, u64 key, u64 size, u64 kind, u64 row, bint has_missed) except -1 nogil
    cdef status stream(self, u64 key, u64 size, u64 row) except -1 nogil
    cdef i64 way_of(self, u64 key) noexcept nogil
    cdef bint holds(self, u64 start, u64 size, u64 levels) noexcept nogil
    cdef u64 expel(self, u64 start, u64 size, u64 levels) noexcept nogil
