cimport cython

from whymiss.simulate.bus.accounts cimport Transfer
from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport rarely, status, u64
from whymiss.simulate.space cimport AddressSpace


@cython.final
cdef class Source:
    cdef AddressSpace space
    cdef Buffer memory
    cdef Transfer* head
    cdef Transfer* timed
    cdef Transfer* end
    cdef Transfer* limit
    cdef u64 process, thread, clock, slip, skew, charged, latency
    cdef double ratio
    cdef bint is_running, is_listed
    cdef status make_room(self) except -1 nogil
    cdef void reach(self, u64 cycles) noexcept nogil
    cdef u64 spread(self, u64 cycles) noexcept nogil
    cdef u64 take_stall(self) noexcept nogil


cdef inline Transfer* append(Source source) except NULL nogil:
    if rarely(source.end == source.limit):
        source.make_room()
    source.end += 1
    return source.end - 1


cdef inline u64 due(Source source) noexcept nogil:
    # When its next request arrives, or the earliest that one can.
    cdef u64 time = source.head.time if source.head != source.timed else source.clock
    return time + source.slip + source.skew
