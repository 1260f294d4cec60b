cimport cython

from whymiss.simulate.frames cimport Frames
from whymiss.simulate.marks cimport Marks
from whymiss.simulate.native cimport Miss, Request, Totals, p_u64, status, u64
from whymiss.simulate.page_stage cimport PageStage
from whymiss.simulate.prefetch.policy cimport MOST_WISHES
from whymiss.simulate.relay cimport Server
from whymiss.simulate.stage cimport BATCH, Stage
from whymiss.simulate.threads cimport Gap
from whymiss.simulate.walker cimport Walker


cdef enum:  # the detail of a miss
    VERDICT = 3  # 1 + the shadow's
    SECOND_MISS = 4  # of an access that straddles lines

cdef struct Batch:  # a whole number of host cache lines
    u64 count
    u64 page_count
    p_u64 costs
    u64 padding[5]
    Miss misses[BATCH + MOST_WISHES]
    Miss page_misses[BATCH]
    Marks marks


cdef class Back(Server):
    cdef Gap before
    cdef Stage stage
    cdef PageStage page_stage
    cdef Frames frames
    cdef Walker walker
    cdef p_u64 latencies
    cdef Totals totals
    cdef u64 second_misses, prefetch_column, served, pages_served
    cdef Gap after
    cdef status serve(self, void* batch) except -1 nogil
    cdef void copy(self, void* batch, void* place) noexcept nogil
    @cython.final
    cdef inline status serve_batch(self, Batch* batch) except -1 nogil
    @cython.final
    cdef void expect(self, Batch* batch) noexcept nogil
    @cython.final
    cdef inline status serve_up_to(self, Batch* batch, u64 count, u64 page_count) except -1 nogil
    @cython.final
    cdef Request* send_with_walks(self, Batch* batch, Miss* end) except NULL nogil
    @cython.final
    cdef Request* send_misses(self, Miss* miss, Miss* end, Request* output, p_u64 costs) except NULL nogil
    @cython.final
    cdef void add_detail(self, Miss* miss, Request* request, p_u64 costs) noexcept nogil
    @cython.final
    cdef Request* send_stream(self, Miss* miss, Request* output) except NULL nogil


cdef inline u64 report(Back back, Totals* totals) noexcept nogil:
    # Moves its totals into those, and says how many accesses have missed the first cache.
    cdef u64 missed = back.totals.l1_misses - back.second_misses
    totals.l1_misses += back.totals.l1_misses
    totals.llc_misses += back.totals.llc_misses
    totals.tlb_misses += back.totals.tlb_misses
    totals.delay += back.totals.delay
    back.totals.l1_misses = back.totals.llc_misses = back.totals.tlb_misses = 0
    back.totals.delay = back.second_misses = 0
    return missed
