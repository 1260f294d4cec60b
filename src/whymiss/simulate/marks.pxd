# Where functions began and ended, among misses whose costs are not known yet.
#
# The call stack charges a function with the thread's totals at its end, less those at its start.
# Totals lag by the misses that are waiting, so whoever serves those makes up the difference.

from whymiss.simulate.native cimport Front, Miss, Totals, i64, u16, u64


cdef enum:
    MARKS = 1024

cdef struct Marks:
    u64 count
    Totals* arrears  # by function: what the totals lacked at its ends, less that at its starts
    Front* front
    u64 origin  # the place of empty queues
    u64 padding[3]
    # From 1. Each has 16 bits for the bytes in each queue, and then function x 2 + has ended.
    u64 list[1 + MARKS]


cdef inline u64 place_of(Front* front) noexcept nogil:
    return (<u64>front.page_miss << 48) + (<u64>front.miss << 32)


cdef inline void add_mark(Marks* marks, u64 function, bint has_ended) noexcept nogil:
    # A start and an end with no miss between them cancel.
    cdef u64 mark = place_of(marks.front) - marks.origin + function * 2 + has_ended
    cdef u64 count = marks.count
    marks.list[count + 1] = mark
    marks.count = count + 1 - 2 * (marks.list[count] == mark ^ 1)


cdef inline u64 misses_before(u64 mark) noexcept nogil:
    return <u16>(mark >> 32) // sizeof(Miss)


cdef inline u64 page_misses_before(u64 mark) noexcept nogil:
    return (mark >> 48) // sizeof(Miss)


cdef inline void pay_arrears(Marks* marks, u64 mark, Totals* unreported) noexcept nogil:
    accumulate(marks.arrears + mark % (1ULL << 32) // 2, unreported, 1 if mark % 2 else -1)


cdef inline void accumulate(Totals* target, Totals* source, i64 sign) noexcept nogil:
    target.loads += sign * source.loads
    target.stores += sign * source.stores
    target.l1_misses += sign * source.l1_misses
    target.llc_misses += sign * source.llc_misses
    target.tlb_misses += sign * source.tlb_misses
    target.delay += sign * source.delay
