cimport cython

from whymiss.simulate.containers cimport Buffer, Sparse
from whymiss.simulate.native cimport Shortcut, Totals, i64, p_u8, p_u16, p_u64, status, u64
from whymiss.simulate.shadow cimport Shadow


cdef enum:
    FETCH_TO_STORE = 2  # a request besides LOAD, STORE and PREFETCH; see Cache.request

cdef enum Policy:
    LRU, PLRU, FIFO, RANDOM


cdef class Sets:
    cdef u64 ways, count, mask, line_shift, line_mask, page_shift, draws
    cdef bint scattered
    cdef Policy policy
    cdef Buffer memory, clock_memory
    cdef p_u64 tags, used, order, clock
    cdef p_u16 prints
    cdef p_u8 dirty
    cdef Totals* totals
    @cython.final
    cdef inline u64 first_way(self, u64 line) noexcept nogil
    @cython.final
    cdef inline i64 find(self, u64 first, u64 line) noexcept nogil
    @cython.final
    cdef inline u64 victim(self, u64 first) noexcept nogil
    @cython.final
    cdef u64 tree_victim(self, u64 first) noexcept nogil
    @cython.final
    cdef inline u64 tick(self) noexcept nogil
    @cython.final
    cdef inline void touch(self, u64 way) noexcept nogil
    @cython.final
    cdef inline void install(self, u64 way, u64 line) noexcept nogil
    @cython.final
    cdef inline void clear(self, u64 way) noexcept nogil


@cython.final
cdef class Tlb(Sets):
    cdef Tlb below
    cdef u64 column, miss_latency
    cdef Buffer hint_memory
    cdef p_u16 hints
    cdef inline u64 translate(self, u64 key, p_u64 costs) noexcept nogil
    cdef u64 search(self, u64 page, p_u64 costs) noexcept nogil


@cython.final
cdef class Cache(Sets):
    cdef readonly Shadow shadow
    cdef Sparse seen
    cdef Cache below, above, sibling
    cdef bint through, inclusive, is_victim, feeds_alone
    cdef u64 column, line_size, memory_latency
    cdef u64[8] latencies, requests
    cdef u64 way
    cdef readonly u64 bytes_in, bytes_out
    cdef i64 request(self, u64 key, u64 size, u64 kind, p_u64 costs) except -1 nogil
    cdef inline i64 serve(self, u64 key, u64 size, u64 kind, p_u64 costs) except -1 nogil
    cdef inline i64 miss(self, u64 first, u64 line, u64 size, u64 kind, p_u64 costs) except -1 nogil
    cdef inline bint first_request(self, u64 line) except -1 nogil
    cdef i64 write_through(self, u64 key, u64 size, p_u64 costs) except -1 nogil
    cdef inline u64 fill(self, u64 first, u64 line, bint dirty) noexcept nogil
    cdef inline void evict(self, u64 way) noexcept nogil
    cdef void write_back(self, u64 line, u64 size) noexcept nogil
    cdef void take_victim(self, u64 line, bint dirty) noexcept nogil
    cdef inline bint recall_above(self, u64 line) noexcept nogil
    cdef bint recall(self, u64 start, u64 size) noexcept nogil
    cdef bint drop(self, u64 way) noexcept nogil
    cdef void bypass(self, u64 key, u64 size) noexcept nogil


@cython.final
cdef class Core:
    cdef Cache cache
    cdef Tlb tlb
    cdef Buffer memory
    cdef Shortcut shortcut
    cdef p_u8 unread
    cdef readonly u64 missed, streamed
    cdef status resume(self, object seen, Totals* totals) except -1
    cdef status access(self, u64 key, u64 size, u64 kind, p_u64 costs) except -1 nogil
    cdef bint visit(self, u64 key, u64 size, u64 kind, p_u64 costs, bint has_missed) except -1 nogil
    cdef inline u64 translate(self, u64 key, p_u64 costs) noexcept nogil
