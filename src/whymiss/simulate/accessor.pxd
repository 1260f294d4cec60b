cimport cython

from whymiss.simulate.coherence cimport Agent
from whymiss.simulate.core cimport Core
from whymiss.simulate.ledger cimport Ledger
from whymiss.simulate.marks cimport Marks
from whymiss.simulate.native cimport Record, status, u64
from whymiss.simulate.sampler cimport Sampler
from whymiss.simulate.space cimport AddressSpace
from whymiss.simulate.stack cimport CallStack
from whymiss.simulate.timekeeper cimport Timekeeper


@cython.final
cdef class Accessor:
    cdef Ledger ledger
    cdef AddressSpace space
    cdef CallStack stack
    cdef Agent agent
    cdef Core core
    cdef Sampler sampler
    cdef Timekeeper timekeeper
    cdef bint is_examining
    cdef u64 waited
    cdef Record* looked_ahead
    cdef u64 cycles(self) noexcept nogil
    cdef inline Record* run_plain(self, Record* record, Record* end) except NULL nogil
    cdef Record* run_small_pages(self, Record* record, Record* end) except NULL nogil
    cdef Record* run_any_pages(self, Record* record, Record* end) except NULL nogil
    cdef Record* run_several_cores(self, Record* record, Record* end) except NULL nogil
    cdef inline Record* run_stretch(self, Record* record, Record* end, u64 mode) except NULL nogil
    cdef inline status follow(self, u64 kind, u64 operand, u64 address) except -1 nogil
    cdef inline Record* skim(self, Record* record, Record* end, u64 mode) noexcept nogil
    cdef inline status run_access(self, u64 site, Record* record, Record* end, u64 mode) except -1 nogil
    cdef inline Marks* marks(self) except? NULL nogil
    cdef inline u64 book(self, u64 site, Record* record, Record* end) except? 0 nogil
    cdef inline bint run_short(self, u64 site, u64 kind, u64 address, bint may_miss, u64 mode) noexcept nogil
    cdef void look_ahead(self, Record* record, Record* end) noexcept nogil
    cdef inline void count(self, u64 weights) noexcept nogil
    cdef inline status bind(self, u64 site, u64 kind, u64 address) except -1 nogil
    cdef status simulate(self, u64 site, u64 kind, u64 address, u64 size) except -1 nogil
    cdef u64 size_of(self, Record* record) noexcept nogil
    cdef status begin_sample(self, u64 site, u64 kind, u64 address) except -1 nogil
    cdef status end_sample(self, u64 odds) except -1 nogil
    cdef Record* run_each(self, Record* record, Record* end, u64 mode) except NULL nogil
    cdef Record* skim_only(self, Record* record, Record* end, u64 mode) noexcept nogil
