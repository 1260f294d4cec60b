# The work on a core's first cache and TLB that is compiled into the hot loop.

from whymiss.simulate.native cimport (
    FRONT_WAYS, GOLDEN, PAGE_HINTS, REGION_SHIFT, SMALL_PAGES, Front, Miss, Slot, Ways, divides, equal_lanes,
    i64, index_of, least_stamp, lowest_bit, rarely, region_of, u16, u64,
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


cdef inline bint is_common(u64 ways) noexcept nogil:
    # The work on a set is compiled for each of these widths, and then needs no fingerprints.
    return ways == 4 or ways == 8 or ways == 12


cdef inline i64 find_in(Ways* ways, u64 first, u64 count, u64 tag) noexcept nogil:
    if not is_common(count):
        return find(ways.tags, ways.prints, first, count, tag)
    cdef i64 index = index_of(ways.tags + first, count, tag)
    return index if index < 0 else first + index


cdef inline void set_tag(Ways* ways, u64 way, u64 count, u64 tag) noexcept nogil:
    ways.tags[way] = tag
    if not is_common(count):
        ways.prints[way] = fingerprint(tag)


cdef inline u64 page_hint_of(u64 page) noexcept nogil:
    return fingerprint(page) // (0x10000 // PAGE_HINTS)


cdef inline i64 seek_page(Front* front, u64 page, u64 shift, u64 row, u64 count, u64 mode) noexcept nogil:
    # For translate(), when no hint leads to it.
    cdef Ways* pages = &front.pages
    cdef u64 first = (page >> shift & pages.set_mask) * count
    cdef i64 way = find_in(pages, first, count, page)
    if rarely(way >= 0):
        return way
    if mode == SMALL_PAGES and rarely(known_shift(front, page) != shift):
        return -1
    way = first + least_stamp(pages.used + first, count)
    cdef Miss* miss = front.page_miss
    miss.key, miss.row, miss.kind = page, row, shift
    miss.written = <u64>front.miss  # its place among the misses of lines
    front.page_miss = miss + 1
    set_tag(pages, way, count, page)
    front.page_sizes[way] = front.page_size if mode == SMALL_PAGES else 1ULL << shift
    return way


cdef inline i64 translate(Front* front, u64 key, u64 row, u64 now, u64 mode) noexcept nogil:
    # Returns the page's way. A miss takes the least recently used one, and is queued.
    # Returns -1, with nothing done, if the page's size is not at hand or is beyond the mode.
    cdef u64 shift = front.page_shift, page = key & -front.page_size
    if mode != SMALL_PAGES:
        shift = known_shift(front, key)
        if rarely(not shift):
            return -1
        page = key >> shift << shift
    cdef u64 hint = page_hint_of(page)
    cdef i64 way = front.page_hints[hint]
    if front.pages.tags[way] != page:
        if front.pages.per_set == 4:
            way = seek_page(front, page, shift, row, 4, mode)
        else:
            way = seek_page(front, page, shift, row, front.pages.per_set, mode)
        if rarely(way < 0):
            return -1
        front.page_hints[hint] = way
    front.pages.used[way] = now
    return way


cdef inline u64 first_way(Front* front, u64 key, u64 count) noexcept nogil:
    return (key // LINE & front.lines.set_mask) * count


cdef inline i64 find_line(Front* front, u64 line) noexcept nogil:
    cdef u64 count = front.lines.per_set
    return find_in(&front.lines, first_way(front, line, count), count, line)


cdef inline u64 victim(Front* front, u64 line, u64 count) noexcept nogil:
    cdef u64 first = first_way(front, line, count)
    return first + least_stamp(front.lines.used + first, count)


cdef inline u64 replace(Front* front, u64 line, u64 kind, u64 row, u64 count) noexcept nogil:
    # Gives the line the least recently used way of its set, and queues its fetch.
    cdef Ways* lines = &front.lines
    cdef u64 way = victim(front, line, count)
    cdef Miss* miss = front.miss
    front.miss = miss + 1
    miss.key, miss.row, miss.kind, miss.detail = line, row, kind, 0
    miss.written = lines.tags[way] * lines.dirty[way]
    set_tag(lines, way, count, line)
    lines.dirty[way] = False
    return way


cdef inline i64 fetch_line_among(
    Front* front, u64 key, u64 kind, u64 row, u64 now, u64 page_way, u64 count
) noexcept nogil:
    cdef u64 line = key // LINE * LINE
    cdef i64 way = front.hints[hint_of(key)]
    if front.lines.tags[way] != line:
        way = find_in(&front.lines, first_way(front, line, count), count, line)
    cdef bint missed = way < 0
    if missed:
        way = replace(front, line, kind, row, count)
        front.lines.used[way] = now
    else:
        front.lines.used[way] = max(front.lines.used[way], now)  # the skipper stamps ahead
    leave_hint(front, key, way, page_way)
    if front.train != NULL and (missed or front.unused[way]):
        front.train(front.core, key, way, row, missed)
    return way


cdef inline i64 fetch_line(Front* front, u64 key, u64 kind, u64 row, u64 now, u64 page_way) noexcept nogil:
    # Returns the line's way, as translate() does the page's. It cannot fail.
    if front.lines.per_set == 8:
        return fetch_line_among(front, key, kind, row, now, page_way, 8)
    if front.lines.per_set == 12:
        return fetch_line_among(front, key, kind, row, now, page_way, 12)
    return fetch_line_among(front, key, kind, row, now, page_way, front.lines.per_set)


cdef inline i64 fetch(Front* front, u64 key, u64 kind, u64 row, u64 now, u64 mode) noexcept nogil:
    cdef i64 page_way = translate(front, key, row, now, mode)
    return -1 if rarely(page_way < 0) else fetch_line(front, key, kind, row, now, page_way)
