cimport cython

from whymiss.simulate.containers cimport Buffer, Sparse
from whymiss.simulate.core cimport Core
from whymiss.simulate.dram cimport Dram
from whymiss.simulate.native cimport KINDS, Context, Miss, Request, Totals, i64, p_u32, p_u64, status, u64
from whymiss.simulate.prefetch.unit cimport Unit
from whymiss.simulate.shadow cimport Shadow


@cython.final
cdef class Stage:
    cdef Stage below, above
    cdef Shadow shadow
    cdef Unit unit
    cdef Dram dram
    cdef void* seen
    cdef Sparse lent
    cdef Buffer memory, output_memory
    cdef p_u32 lanes
    cdef Request* output
    cdef Request* output_limit
    cdef u64 level, column, sets, set_mask, ways, in_use, stride, passed_down, eviction, clock
    cdef bint is_victim, feeds_alone
    cdef i64[8] delays
    cdef u64[KINDS] requests
    cdef readonly u64 bytes_in, bytes_out
    cdef void resume(self, Context* context) noexcept nogil
    cdef status serve(self, Request* request, Request* end, p_u64 costs, Totals* totals) except -1 nogil
    cdef status serve_with_prefetches(
        self, Request* request, Request* end, p_u64 costs, Totals* totals
    ) except -1 nogil
    cdef inline status expect(self, Request* request, Request* end) except -1 nogil
    cdef inline Request* serve_one(
        self, Request* request, Request* output, p_u64 costs, Totals* totals, bint has_unit
    ) except NULL nogil
    cdef status serve_as_victim(
        self, Request* request, Request* end, Stage source, p_u64 costs, Totals* totals
    ) except -1 nogil
    cdef inline Request* displace(self, u64 lane, u64 neighbour, Request* output) except NULL nogil
    cdef inline Request* first_use(self, Request* request, Request* output, p_u64 costs) except NULL nogil
    cdef inline Request* pass_use(self, Request* request, Request* output, p_u64 row) except NULL nogil
    cdef inline Request* fetch_ahead(
        self, Request* trigger, bint missed, Request* output, p_u64 costs
    ) except NULL nogil
    cdef inline Request* bring(self, Request* request, Request* output, p_u64 costs) except NULL nogil
    cdef Request* fetch_entry(self, Request* request, Request* output, p_u64 costs) except NULL nogil
    cdef inline Request* pass_entry(self, Request* output, p_u64 costs) except NULL nogil
    cdef inline int judge(self, u64 key) noexcept nogil
    cdef inline p_u32 set_of(self, u64 address) noexcept nogil
    cdef bint holds(self, u64 address, u64 levels) noexcept nogil
    cdef u64 expel(self, u64 key, u64 address, u64 levels) noexcept nogil
    cdef inline status write_out(self, u64 address) except -1 nogil
    cdef bint remove(self, p_u32 lanes, u64 way) noexcept nogil
    cdef inline void hit(self, Request* request) noexcept nogil
    cdef inline Request* miss(
        self, Request* request, Request* output, p_u64 costs, Totals* totals
    ) except NULL nogil
    cdef void sample(self, Request* request, int verdict, p_u64 costs) noexcept nogil
    cdef inline status charge(self, Request* request, p_u64 costs, Totals* totals) except -1 nogil
    cdef status note_cold(self, Request* request, p_u64 row) except -1 nogil
    cdef inline Request* write_back(self, u64 address, Request* output) except NULL nogil
    cdef inline Request* send_down(self, u64 address, u64 kind, Request* output) except NULL nogil
    cdef Request* stream(self, Request* request, Request* output) noexcept nogil
    cdef inline Request* forward(self, Request* output) noexcept nogil
    cdef status pass_on(self, Request* end, p_u64 costs, Totals* totals) except -1 nogil


@cython.final
cdef class PageStage:
    cdef PageStage below
    cdef Buffer memory
    cdef u64 column, miss_latency, set_mask, ways, stride
    cdef Miss* serve(self, Miss* misses, Miss* end, p_u64 costs, Totals* totals) noexcept nogil
    cdef Miss* charge(self, Miss* misses, Miss* end, p_u64 costs, Totals* totals) noexcept nogil


cdef class ExpressCore(Core):
    cdef Stage stage
    cdef PageStage page_stage
    cdef Buffer queue_memory
    cdef Miss* full
    cdef void resume(self, Context* context) noexcept nogil
    cdef bint visit(self, u64 key, u64 size, u64 kind, u64 row, bint has_missed) except -1 nogil
    cdef status stream(self, u64 key, u64 size, u64 row) except -1 nogil
    @cython.final
    cdef inline void judge(self, Miss* miss, u64 way) noexcept nogil
    @cython.final
    cdef inline status follow_up(self, u64 key, u64 way, u64 row, bint missed) except -1 nogil
    cdef void drop(self, u64 way) noexcept nogil
    cdef status prepare_miss(self) except -1 nogil
    cdef status drain(self) except -1 nogil
    @cython.final
    cdef Request* send_misses(self, Miss* miss, Miss* end, Request* output) except NULL nogil
    @cython.final
    cdef Request* send_with_walks(self, Miss* end) except NULL nogil
    @cython.final
    cdef inline Request* send_prefetch(self, Miss* miss, Request* output, p_u64 row) except NULL nogil
    cdef void make_room(self) noexcept nogil
    cdef i64 way_of(self, u64 key) noexcept nogil
    cdef bint holds(self, u64 start, u64 size, u64 levels) noexcept nogil
    cdef u64 expel(self, u64 start, u64 size, u64 levels) noexcept nogil
