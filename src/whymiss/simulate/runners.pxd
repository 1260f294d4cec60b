# A heap of runners, with the lowest clock first.

from whymiss.simulate.native cimport Runner, u64


cdef inline bint precedes(Runner* one, Runner* other) noexcept nogil:
    return one.clock < other.clock if one.clock != other.clock else one.number < other.number


cdef inline void rise(Runner* runners, u64 at) noexcept nogil:
    while at and precedes(runners + at, runners + (at - 1) // 2):
        runners[at], runners[(at - 1) // 2] = runners[(at - 1) // 2], runners[at]
        at = (at - 1) // 2


cdef inline void sink(Runner* runners, u64 count, u64 at) noexcept nogil:
    cdef u64 child
    while 2 * at + 1 < count:
        child = 2 * at + 1
        child += child + 1 < count and precedes(runners + child + 1, runners + child)
        if not precedes(runners + child, runners + at):
            return
        runners[at], runners[child] = runners[child], runners[at]
        at = child
