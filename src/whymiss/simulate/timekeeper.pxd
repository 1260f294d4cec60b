cimport cython

from whymiss.simulate.caches cimport Cache
from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.core cimport Core
from whymiss.simulate.stage cimport Stage
from whymiss.simulate.ledger cimport Ledger
from whymiss.simulate.native cimport Totals, i64, p_u64, status, u64

cdef struct Interval:  # timeline.INTERVAL
    u64 process
    u64 thread
    u64 start
    u64 end
    u64 cpu
    i64 phase
    u64 cycles  # waits apart
    u64 loads
    u64 stores
    u64 l1_misses
    u64 llc_misses
    u64 tlb_misses
    u64 read_bytes
    u64 remote_bytes
    u64 written_bytes

cdef struct Activity:  # of one row in one interval; timeline.ACTIVITY
    u64 interval
    u64 site
    u64 count
    u64 burden  # the latency of all that it fetched, prefetches included
    u64 cold  # misses in the last cache

cdef struct Reading:  # a row's counts at the last cut
    u64 count
    u64 burden
    u64 cold
    u64 local
    u64 remote


@cython.final
cdef class Timekeeper:
    cdef object timeline
    cdef Ledger ledger
    cdef Buffer weight_memory, reading_memory, activity_memory
    cdef p_u64 weights, written
    cdef Interval open
    cdef Totals before
    cdef u64 shift, line_size, cold_column, phase, waited, begun, written_before, spent
    cdef u64 prefetching
    cdef status resume(self, u64 clock, u64 waited) except -1 nogil
    cdef void suspend(self) noexcept nogil
    cdef status tick(self, u64 clock) except -1 nogil
    cdef u64 accesses(self) noexcept nogil
    cdef bint can_cut(self) noexcept nogil
    cdef status end_phase(self, u64 busy) except -1 nogil
    cdef status cut(self, u64 busy) except -1 with gil
    cdef u64 take_readings(self, Activity* activities, Reading* readings) noexcept
    cdef void read_costs(self, u64 number, Reading* last, Activity* activity) noexcept
