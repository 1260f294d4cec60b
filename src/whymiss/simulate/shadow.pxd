cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport GOLDEN, Entry, Shadowed, p_u32, p_u64, u64
from whymiss.simulate.threads cimport Gap


@cython.final
cdef class Shadow:
    cdef Gap before
    cdef readonly u64 thinning, duty
    cdef u64 threshold, capacity, line_shift, ways, countdown, warm_up
    cdef bint watching
    cdef Buffer memory
    cdef p_u64 tags, used
    cdef Entry* queue
    cdef Shadowed* lines
    cdef p_u32 buckets, survivors
    cdef u64 survivor_count, hand
    cdef Gap after
    cdef void follow(self, p_u64 tags, p_u64 used) noexcept
    cdef void toggle(self) noexcept nogil
    cdef int judge(self, u64 line, u64 way, u64 now) noexcept nogil
    cdef void check_survivors(self, u64 missed) noexcept nogil
    cdef void evicted(self, u64 way) noexcept nogil
    cdef p_u32 link(self, u64 line) noexcept nogil
    cdef bint touch(self, u64 line, u64 way, u64 stamp) noexcept nogil
    cdef void sink(self, u64 stamp) noexcept nogil


cdef inline bint watches(Shadow shadow, u64 line) noexcept nogil:
    return shadow.watching and (line >> shadow.line_shift) * GOLDEN <= shadow.threshold
