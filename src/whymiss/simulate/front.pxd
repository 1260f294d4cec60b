# The work on a core's first cache and TLB that is compiled into the hot loop.

from whymiss.simulate.native cimport (
    FRONT_WAYS, GOLDEN, PAGE_HINTS, REGION_SHIFT, SMALL_PAGES, Front, Miss, Slot, Ways, divides, equal_lanes,
    i64, least_stamp, lowest_bit, rarely, region_of, u16, u64,
)


cdef enum:
    LINE = 64  # of an express hierarchy


cdef inline bint is_bound(Slot* slot, u64* guards, u64 address) noexcept nogil:
    # Whether the address is in the site's last block, and on the grid of its row's offsets.
    cdef u64 distance = address - guards[slot.guard] - slot.first
    if rarely(distance >= slot.reach):
        if distance >= slot.room or not divides(slot.reciprocal, distance):
            return False
        slot.reach = distance + 1
        return True
    return not rarely(not divides(slot.reciprocal, distance))


cdef inline u64 hint_of(u64 key) noexcept nogil:
    # 1.618 hints a line: neighbours stay close, and powers of two apart do not collide.
    return (key >> 6) * (GOLDEN >> 13 | 1ULL << 51) >> 51


cdef inline void leave_hint(Front* front, u64 key, u64 way, u64 page_way) noexcept nogil:
    front.hints[hint_of(key)] = way
    front.page_ways[way] = page_way


cdef inline void drop_hint(Front* front, u64 key) noexcept nogil:
    # Keeps the line's next use out of the hot loop, by leading it to a way that is always empty.
    front.hints[hint_of(key)] = FRONT_WAYS


cdef inline i64 hit(Front* front, u64 key, u64 fit, u64 now, u64 mode) noexcept nogil:
    # Stamps the line and its page and returns the line's way, if the hints lead to both. Else -1.
    cdef u64 way = front.hints[hint_of(key)]
    if rarely(key - front.lines.tags[way] >= fit):  # another line, or the access straddles
        return -1
    cdef u64 page_way = front.page_ways[way]
    cdef u64 page_size = front.page_size if mode == SMALL_PAGES else front.page_sizes[page_way]
    if rarely(key - front.pages.tags[page_way] >= page_size):
        return -1
    front.lines.used[way] = front.pages.used[page_way] = now
    return way


cdef inline u16 fingerprint(u64 tag) noexcept nogil:
    return tag * GOLDEN >> 48


cdef inline i64 find(u64* tags, u16* prints, u64 first, u64 count, u64 tag) noexcept nogil:
    # Of `count` ways from `first`, the one that holds the tag. Else -1.
    cdef u64 matches, end = first + count
    while True:
        # Lanes past the set's end do no harm: a tag is never in another set.
        matches = equal_lanes(prints + first, fingerprint(tag))
        while matches:
            if tags[first + lowest_bit(matches)] == tag:
                return first + lowest_bit(matches)
            matches &= matches - 1
        first += 16
        if first >= end:
            return -1


cdef inline bint has_room(Front* front) noexcept nogil:
    return front.miss < front.miss_limit and front.page_miss != front.page_miss_limit


cdef inline u64 known_shift(Front* front, u64 key) noexcept nogil:
    # That of the key's page, or 0 if it is not at hand.
    if front.regions == NULL:
        return front.page_shift
    cdef u64 region = front.regions[region_of(key)]
    if rarely(region >> 1 != key >> REGION_SHIFT):
        return 0
    return <u64>REGION_SHIFT if region & 1 else front.page_shift


cdef inline i64 translate(Front* front, u64 key, u64 row, u64 now, u64 mode) noexcept nogil:
    # Returns the page's way. A miss takes the least recently used one, and is queued.
    # Returns -1, with nothing done, if the page's size is not at hand or is beyond the mode.
    cdef Ways* pages = &front.pages
    cdef u64 first, shift = front.page_shift, page = key & -front.page_size
    if mode != SMALL_PAGES:
        shift = known_shift(front, key)
        if rarely(not shift):
            return -1
        page = key >> shift << shift
    cdef u64 hint = fingerprint(page) // (0x10000 // PAGE_HINTS)
    cdef i64 way = front.page_hints[hint]
    if pages.tags[way] != page:
        first = (key >> shift & pages.set_mask) * pages.per_set
        way = find(pages.tags, pages.prints, first, pages.per_set, page)
        if way < 0:
            if mode == SMALL_PAGES and rarely(known_shift(front, key) != shift):
                return -1
            way = first + least_stamp(pages.used + first, pages.per_set)
            pages.tags[way], pages.prints[way] = page, fingerprint(page)
            front.page_sizes[way] = 1ULL << shift
            front.page_miss.key, front.page_miss.row, front.page_miss.kind = page, row, shift
            front.page_miss.written = <u64>front.miss  # its place among the misses of lines
            front.page_miss += 1
        front.page_hints[hint] = way
    pages.used[way] = now
    return way


cdef inline u64 first_way(Front* front, u64 key) noexcept nogil:
    return (key // LINE & front.lines.set_mask) * front.lines.per_set


cdef inline i64 find_line(Front* front, u64 line) noexcept nogil:
    cdef Ways* lines = &front.lines
    return find(lines.tags, lines.prints, first_way(front, line), lines.per_set, line)


cdef inline u64 victim(Front* front, u64 line) noexcept nogil:
    cdef u64 first = first_way(front, line)
    return first + least_stamp(front.lines.used + first, front.lines.per_set)


cdef inline u64 replace(Front* front, u64 line, u64 kind, u64 row) noexcept nogil:
    # Gives the line the least recently used way of its set, and queues its fetch.
    cdef Ways* lines = &front.lines
    cdef u64 way = victim(front, line)
    cdef Miss* miss = front.miss
    front.miss = miss + 1
    miss.key, miss.row, miss.kind, miss.detail = line, row, kind, 0
    miss.written = lines.tags[way] * lines.dirty[way]
    lines.tags[way], lines.prints[way], lines.dirty[way] = line, fingerprint(line), False
    return way


cdef inline i64 fetch(Front* front, u64 key, u64 kind, u64 row, u64 now, u64 mode) noexcept nogil:
    # As translate(), for the page and then the line.
    cdef i64 page_way = translate(front, key, row, now, mode)
    if rarely(page_way < 0):
        return -1
    cdef u64 line = key // LINE * LINE
    cdef i64 way = find_line(front, line)
    cdef bint missed = way < 0
    if missed:
        way = replace(front, line, kind, row)
    front.lines.used[way] = now
    leave_hint(front, key, way, page_way)
    if rarely(front.train != NULL) and (missed or front.unused[way]):
        front.train(front.core, key, way, row, missed)
    return way
