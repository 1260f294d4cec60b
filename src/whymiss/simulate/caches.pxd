cimport cython

from whymiss.simulate.containers cimport Buffer, Sparse
from whymiss.simulate.native cimport Shortcut, Totals, i64, p_u8, p_u16, p_u64, status, u64
from whymiss.simulate.shadow cimport Shadow


cdef enum:
    FETCH_TO_STORE = 2  # a request besides LOAD, STORE and PREFETCH; see Cache.request

cdef enum Policy:
    LRU, PLRU, FIFO, RANDOM


@cython.final
cdef class Sets:
    cdef u64 ways, count, mask, line_shift, line_mask, page_shift, draws
    cdef bint scattered
    cdef Policy policy
    cdef Buffer memory, clock_memory
    cdef p_u64 tags, used, order, clock
    cdef p_u16 prints
    cdef p_u8 dirty
    cdef inline u64 first_way(self, u64 line) noexcept nogil
    cdef inline i64 find(self, u64 first, u64 line) noexcept nogil
    cdef inline u64 victim(self, u64 first) noexcept nogil
    cdef u64 tree_victim(self, u64 first) noexcept nogil
    cdef inline u64 tick(self) noexcept nogil
    cdef inline void touch(self, u64 way) noexcept nogil
    cdef inline void install(self, u64 way, u64 line) noexcept nogil
    cdef inline void clear(self, u64 way) noexcept nogil


@cython.final
cdef class Tlb:
    cdef Sets sets
    cdef Tlb below
    cdef u64 column, miss_latency
    cdef inline u64 translate(self, u64 key, p_u64 costs) noexcept nogil
    cdef u64 refill(self, u64 first, u64 page, p_u64 costs) noexcept nogil


@cython.final
cdef class Cache:
    cdef Sets sets
    cdef readonly Shadow shadow
    cdef Sparse seen
    cdef Cache below, above, sibling
    cdef bint through, inclusive, is_victim
    cdef u64 column, line_size, memory_latency
    cdef u64[8] latencies, requests
    cdef u64 way
    cdef readonly u64 bytes_in, bytes_out
    cdef i64 request(self, u64 key, u64 size, u64 kind, p_u64 costs) except -1 nogil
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
    cdef u64 last_cache_column, last_tlb_column
    cdef readonly u64 missed, streamed
    cdef status access(self, u64 key, u64 size, u64 kind, p_u64 costs, Totals* totals) except -1 nogil
    cdef inline status visit(self, u64 key, u64 size, u64 kind, p_u64 costs) except -1 nogil
