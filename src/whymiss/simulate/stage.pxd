cimport cython

from whymiss.simulate.containers cimport Buffer, Sparse, mark
from whymiss.simulate.dram cimport Dram, read_line
from whymiss.simulate.front cimport LINE
from whymiss.simulate.native cimport (
    DELAY, KINDS, MISSES, PREFETCH, Context, Request, Totals, i64, p_u32, p_u64, prefetch, rarely, status, u64,
)
from whymiss.simulate.prefetch.unit cimport Unit
from whymiss.simulate.shadow cimport Shadow
from whymiss.simulate.threads cimport Gap


cdef enum:
    BATCH = 256  # misses of the first level

cdef enum:  # requests besides the kinds of access
    ENTRY = 7  # of a page table, for the walker
    WRITE_BACK, CLEAN_VICTIM, DIRTY_VICTIM
    WISH  # a hardware prefetch
    FIRST_USE  # of a prefetched line; plus the levels missed


@cython.final
cdef class Stage:
    cdef Gap before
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
    cdef Gap after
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
    cdef inline Request* fetch_ahead(
        self, Request* trigger, bint missed, Request* output, p_u64 costs
    ) except NULL nogil
    cdef inline Request* bring(self, Request* request, Request* output, p_u64 costs) except NULL nogil
    cdef Request* fetch_entry(self, Request* request, Request* output, p_u64 costs) except NULL nogil
    cdef Request* pass_entry(self, Request* output, p_u64 costs) except NULL nogil
    cdef inline int judge(self, u64 key) noexcept nogil
    cdef bint holds(self, u64 address, u64 levels) noexcept nogil
    cdef u64 expel(self, u64 key, u64 address, u64 levels) noexcept nogil
    cdef bint remove(self, p_u32 lanes, u64 way) noexcept nogil
    cdef inline void hit(self, Request* request) noexcept nogil
    cdef inline Request* miss(
        self, Request* request, Request* output, p_u64 costs, Totals* totals
    ) except NULL nogil
    cdef void sample(self, Request* request, int verdict, p_u64 costs) noexcept nogil
    cdef status note_cold(self, Request* request, p_u64 row) except -1 nogil
    cdef Request* stream(self, Request* request, Request* output) noexcept nogil
    cdef status pass_on(self, Request* end, p_u64 costs, Totals* totals) except -1 nogil


cdef inline p_u32 set_of(Stage stage, u64 address) noexcept nogil:
    cdef u64 index = address // LINE & stage.set_mask
    if rarely(index >= stage.sets):
        index %= stage.sets
    return stage.lanes + index * stage.stride


cdef inline Request* forward(Stage stage, Request* output) noexcept nogil:
    # Adds the request that was written at the end of the output.
    if stage.below is None:
        return output
    output.lanes = set_of(stage.below, output.address)
    prefetch(output.lanes)
    return output + 1


cdef inline status charge(Stage stage, Request* request, p_u64 costs, Totals* totals) except -1 nogil:
    # Counts a miss.
    cdef u64 kind = request.kind
    cdef p_u64 row = costs + request.row
    cdef i64 delay = stage.delays[kind]
    row[stage.column + MISSES] += 1
    stage.bytes_in += LINE
    if not stage.feeds_alone:
        if rarely(mark(<Sparse>stage.seen, request.key // LINE)):
            stage.note_cold(request, row)
        if stage.below is None:
            totals.llc_misses += kind != PREFETCH
            if read_line(stage.dram, request.key, row) and kind != PREFETCH:
                delay += stage.dram.remote_delay
    row[DELAY] += delay
    totals.delay += delay
    return 0


cdef inline Request* pass_use(Stage stage, Request* output, p_u64 row) except NULL nogil:
    # As forward(), for the news of a prefetched line's first use.
    if not stage.feeds_alone and mark(<Sparse>stage.seen, output.key // LINE):
        stage.note_cold(output, row)
    return output + (stage.below is not None)


cdef inline status write_out(Stage stage, u64 address) except -1 nogil:
    # Counts a line that goes down from here.
    stage.bytes_out += LINE
    if stage.below is None and stage.dram.is_attentive:
        stage.dram.write_back(stage.dram.frames.key_of(address))
    return 0


cdef inline Request* send_down(Stage stage, u64 address, u64 kind, Request* output) except NULL nogil:
    write_out(stage, address)
    output.address, output.kind = address, kind
    return forward(stage, output)


cdef inline Request* write_back(Stage stage, u64 address, Request* output) except NULL nogil:
    return send_down(stage, address, WRITE_BACK, output)
