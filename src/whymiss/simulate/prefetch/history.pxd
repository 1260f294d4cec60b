cimport cython

from whymiss.simulate.containers cimport Buffer
from whymiss.simulate.native cimport GOLDEN, TICK, i64, least_stamp, p_u16, p_u64, rarely, u64
from whymiss.simulate.threads cimport Gap


cdef struct Run:  # accesses that a prefetcher follows
    u64 address  # of the last
    i64 stride  # from the one before it
    i64 step  # the same, between the starts of their lines
    u64 lead  # how many strides ahead it has been prefetched


@cython.final
cdef class History:
    cdef Gap before
    cdef Buffer memory
    cdef u64 size, mask, shift, clock, hand
    cdef Run* runs
    cdef p_u64 keys, used
    cdef p_u16 links, homes, buckets
    cdef Gap after


cdef inline u64 home_of(History history, u64 key) noexcept nogil:
    return (key & history.mask) * GOLDEN >> history.shift


cdef inline i64 entry_of(History history, u64 key) noexcept nogil:
    # The first that has the key, or -1.
    cdef u64 link = history.buckets[home_of(history, key)], first = ~0ULL
    while link:
        if history.keys[link - 1] == key:
            first = min(first, link - 1)
        link = history.links[link - 1]
    return first


cdef inline u64 oldest_entry(History history) noexcept nogil:
    return least_stamp(history.used, history.size) if history.size > 1 else 0


cdef inline void touch_entry(History history, u64 entry) noexcept nogil:
    history.clock += TICK
    history.used[entry] = history.clock


cdef inline void unlink(History history, u64 entry) noexcept nogil:
    if not history.keys[entry]:
        return
    cdef p_u16 link = history.buckets + history.homes[entry]
    while rarely(link[0] != entry + 1):
        link = history.links + link[0] - 1
    link[0] = history.links[entry]


cdef inline void set_key(History history, u64 entry, u64 key) noexcept nogil:
    cdef u64 home = home_of(history, key)
    unlink(history, entry)
    history.keys[entry], history.homes[entry] = key, home
    history.links[entry], history.buckets[home] = history.buckets[home], entry + 1


cdef inline void put_entry(History history, u64 entry, u64 key) noexcept nogil:
    if history.keys[entry] and not (history.keys[entry] ^ key) & history.mask:
        history.keys[entry] = key
    else:
        set_key(history, entry, key)
    touch_entry(history, entry)


cdef inline void push_entry(History history, u64 key) noexcept nogil:
    # For a history that is used as a ring.
    history.hand = (history.hand or history.size) - 1
    set_key(history, history.hand, key)


cdef inline void clear_entry(History history, u64 entry) noexcept nogil:
    unlink(history, entry)
    history.keys[entry] = history.used[entry] = 0
