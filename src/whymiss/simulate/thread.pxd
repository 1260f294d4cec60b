cimport cython

from whymiss.simulate.accessor cimport Accessor
from whymiss.simulate.bus.interface cimport BusInterface
from whymiss.simulate.bus.source cimport Source
from whymiss.simulate.coherence cimport Agent
from whymiss.simulate.core cimport Core
from whymiss.simulate.counting cimport Counter
from whymiss.simulate.groups cimport Groups
from whymiss.simulate.layouts cimport Layouts
from whymiss.simulate.ledger cimport Ledger
from whymiss.simulate.native cimport Context, Record, Totals, i64, status, u64
from whymiss.simulate.patterns cimport Patterns
from whymiss.simulate.repeat cimport Repeat
from whymiss.simulate.sampler cimport Sampler
from whymiss.simulate.space cimport AddressSpace
from whymiss.simulate.stack cimport CallStack
from whymiss.simulate.tap cimport Tap
from whymiss.simulate.tapper cimport Tapper
from whymiss.simulate.timekeeper cimport Timekeeper


@cython.final
cdef class Thread:
    cdef readonly object process, number
    cdef object sites, on_finish
    cdef bint is_finished, only_counts
    cdef AddressSpace space
    cdef Core core
    cdef Agent agent
    cdef CallStack stack
    cdef Ledger ledger
    cdef public Patterns patterns
    cdef Sampler sampler
    cdef Timekeeper timekeeper
    cdef Accessor accessor
    cdef Groups groups
    cdef Tap tap
    cdef Tapper tapper
    cdef BusInterface bus
    cdef Source source
    cdef Repeat repeat
    cdef Counter counter
    cdef Record* record
    cdef Record* end
    cdef Record* taken
    cdef Context context
    cdef Totals unmeasured
    cdef list seen
    cdef u64 delay, unsampled, loops
    cdef inline u64 cycles(self) noexcept nogil
    cdef bint can_advance(self) noexcept nogil
    cdef bint met_contention(self) noexcept nogil
    cdef i64 advance(self, i64 most) except -1 nogil
    cdef status sample(self, Record* first) except -1 nogil
    cdef status sample_access(self, u64 tag, u64 address, u64 weight) except -1 nogil
    cdef i64 consume_in_stints(self, i64 most) except -1 nogil
    cdef status settle(self, bint may_lag) except -1 nogil
    cdef status carry(self, Record* record) except -1 nogil
    cdef i64 consume_in_bursts(self, i64 most) except -1 nogil
    cdef i64 creep(self, i64 most) except -1 nogil
    cdef Record* run_or_examine(self, Record* record, Record* end) except NULL nogil
    cdef i64 consume(self, i64 most) except -1 nogil
    cdef i64 pass_over(self, i64 most) except -1 nogil
    cdef inline status track_heap(self, Record* record) except -1 nogil
    cdef inline Record* run_plain(self, Record* record, Record* end) except NULL nogil
    cdef status tap_heap(self, Record* record) except -1 nogil
    cdef i64 run_repeat(self, Record* record, i64 most) except -1 nogil
