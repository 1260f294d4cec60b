cimport cython

from whymiss.simulate.bus.accounts cimport Transfer
from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport status, u64
from whymiss.simulate.space cimport AddressSpace
from whymiss.simulate.threads cimport Gap


@cython.final
cdef class Source:
    cdef AddressSpace space
    cdef Buffer memory
    cdef Transfer* head
    cdef Transfer* end
    cdef Transfer* limit
    cdef u64 process, thread, clock, slip, skew, charged, latency
    cdef double ratio
    cdef bint is_running, is_listed
    cdef Gap gap
    cdef status add(self, Transfer* requests, u64 count) except -1 nogil
    cdef void reach(self, u64 cycles) noexcept nogil
    cdef void spread(self, Transfer* request, u64 count, u64 cycles) noexcept nogil
    cdef u64 take_stall(self) noexcept nogil


cdef inline u64 due(Source source) noexcept nogil:
    # When its next request arrives, or the earliest that one can.
    cdef u64 time = source.head.time if source.head != source.end else source.clock
    return time + source.slip + source.skew
