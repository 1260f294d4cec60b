cimport cython

from whymiss.simulate.coherence cimport Agent
from whymiss.simulate.front cimport LINE
from whymiss.simulate.native cimport MAX_REPEATED, Front, Stream, i64, p_u8, status, u16, u32, u64


cdef enum:
    SCALE = 24  # bits of a stream's reciprocal
    MOST_CROSSINGS = 128  # in a period


cdef struct Place:  # where a stream's last access went
    u64 page
    u64 page_size  # 0 before its first
    u32 page_way
    u32 way

cdef struct Crossing:  # an access that reaches another line; times count from the period's start
    u64 key
    u64 step  # from one period to the next
    u64 time
    u64 last_time  # of the stream in that line
    p_u8 marks
    Place* place
    u32 row
    u16 kind
    u16 stores


@cython.final
cdef class Skipper:
    cdef Agent agent
    cdef Stream* streams
    cdef Crossing* end
    cdef u64 count, period, trips, stopped_at
    cdef Place[MAX_REPEATED] places
    cdef u32[LINE + 1] calendar
    cdef Crossing[MAX_REPEATED + MOST_CROSSINGS] crossings
    cdef bint prepare(self, u64 count) noexcept nogil
    cdef status run(self, u64 trips) except -1 nogil
    cdef u64 plan(self, u64 trips) noexcept nogil
    cdef inline i64 cross_lines(self, u64 duration, u64 mode) except -1 nogil
    cdef bint turn_page(self, Crossing* crossing, u64 key, u64 now) noexcept nogil
    cdef inline void stamp_page(self, Place* place, u64 time) noexcept nogil
    cdef bint can_spare_page(self, Place* mover, u64 number, u64 now) noexcept nogil
    cdef inline i64 miss(self, Front* front, Crossing* crossing, u64 key, u64 now, u64 mode) except -2 nogil
    cdef bint meets_trap(self, Stream* stream, u64 key, u64 way) noexcept nogil
    cdef void settle(self, u64 accesses) noexcept nogil
