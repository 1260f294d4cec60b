cimport cython

from whymiss.simulate.bus.interface cimport BusInterface
from whymiss.simulate.bus.source cimport Source
from whymiss.simulate.coherence cimport Agent
from whymiss.simulate.core cimport Core
from whymiss.simulate.counting cimport Counter
from whymiss.simulate.layouts cimport Layouts
from whymiss.simulate.ledger cimport Ledger
from whymiss.simulate.native cimport Context, Record, Totals, i64, status, u64
from whymiss.simulate.patterns cimport Patterns
from whymiss.simulate.repeat cimport Repeat
from whymiss.simulate.sampler cimport Sampler
from whymiss.simulate.space cimport AddressSpace
from whymiss.simulate.stack cimport CallStack
from whymiss.simulate.switchboard cimport Route
from whymiss.simulate.tap cimport Tap, Watch
from whymiss.simulate.timekeeper cimport Timekeeper


@cython.final
cdef class Thread:
    cdef readonly object process, number
    cdef object sites, on_finish
    cdef bint is_finished, only_counts, is_examining, has_caches
    cdef AddressSpace space
    cdef Core core
    cdef Agent agent
    cdef CallStack stack
    cdef Ledger ledger
    cdef public Patterns patterns
    cdef Sampler sampler
    cdef Timekeeper timekeeper
    cdef Tap tap
    cdef BusInterface bus
    cdef Source source
    cdef Repeat repeat
    cdef Counter counter
    cdef Record* looked_ahead
    cdef Record* record
    cdef Record* end
    cdef Record* taken
    cdef Context context
    cdef Totals unmeasured
    cdef list seen
    cdef u64 waited, delay, unsampled, loops
    cdef u64 cycles(self) noexcept nogil
    cdef bint can_advance(self) noexcept nogil
    cdef bint met_contention(self) noexcept nogil
    cdef i64 advance(self, i64 most) except -1 nogil
    cdef status sample(self, Record* first) except -1 nogil
    cdef status sample_access(self, u64 tag, u64 address, u64 weight) except -1 nogil
    cdef i64 consume_in_stints(self, i64 most) except -1 nogil
    cdef status settle(self) except -1 nogil
    cdef status carry(self, Record* record) except -1 nogil
    cdef i64 consume_in_bursts(self, i64 most) except -1 nogil
    cdef i64 creep(self, i64 most) except -1 nogil
    cdef Record* run_or_examine(self, Record* record, Record* end) except NULL nogil
    cdef status begin_sample(self, u64 site, u64 kind, u64 address) except -1 nogil
    cdef status end_sample(self, u64 odds) except -1 nogil
    cdef i64 consume(self, i64 most) except -1 nogil
    cdef i64 pass_over(self, i64 most) except -1 nogil
    cdef inline status track_heap(self, Record* record) except -1 nogil
    cdef inline Record* run_plain(self, Record* record, Record* end) except NULL nogil
    cdef Record* run_small_pages(self, Record* record, Record* end) except NULL nogil
    cdef Record* run_any_pages(self, Record* record, Record* end) except NULL nogil
    cdef Record* run_several_cores(self, Record* record, Record* end) except NULL nogil
    cdef inline Record* run_stretch(self, Record* record, Record* end, u64 mode) except NULL nogil
    cdef inline Record* skim(self, Record* record, Record* end, u64 mode) noexcept nogil
    cdef inline status run_access(self, u64 site, Record* record, Record* end, u64 mode) except -1 nogil
    cdef inline status follow(self, u64 kind, u64 operand, u64 address) except -1 nogil
    cdef inline u64 book(self, u64 site, Record* record, Record* end) except? 0 nogil
    cdef inline bint run_short(self, u64 site, u64 kind, u64 address, bint may_miss, u64 mode) noexcept nogil
    cdef Record* run_tapped(self, Record* record, Record* end) except NULL nogil
    cdef inline Record* tap_stretch(self, Record* record, Record* end, u64 mode) except NULL nogil
    cdef inline Watch* tap_access(self, u64 site, Record* record, Record* end, u64 mode) except NULL nogil
    cdef inline Record* run_gathered(self, Record* record, Record* end, u64 mode) except NULL nogil
    cdef status tap_heap(self, Record* record) except -1 nogil
    cdef status simulate_tapped(self, u64 site, u64 kind, u64 address, u64 size) except -1 nogil
    cdef status examine(self, Route* route, u64 site, u64 kind, u64 address, u64 size) except -1 nogil
    cdef void look_ahead(self, Record* record, Record* end) noexcept nogil
    cdef inline void count(self, u64 weights) noexcept nogil
    cdef status simulate(self, u64 site, u64 kind, u64 address, u64 size) except -1 nogil
    cdef inline status bind(self, u64 site, u64 kind, u64 address) except -1 nogil
    cdef status access(self, u64 tag, u64 address, u64 size) except -1 nogil
    cdef u64 size_of(self, Record* record) noexcept nogil
    cdef i64 run_repeat(self, Record* record, i64 most) except -1 nogil
    cdef status run_masked(self, Record* prefix) except -1 nogil
    cdef status run_string(self, Record* prefix) except -1 nogil
