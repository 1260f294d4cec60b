# cython: infer_types=True
"""Runs only those accesses of a strided loop that reach another line.

The others hit, and would do nothing but stamp their line and page. So a stream that reaches a line
stamps it ahead, with the time at which it will leave. That cannot change the victim of a miss if
there are no more streams than ways: an access stamps at most one line of a set, so the set has a
line that is older than all those that streams are in.

Pages are stamped late instead: when a stream leaves one, and before the TLB chooses a victim.

Skipping ends at any access that needs the long path, or that would evict another stream's page. The
lines and pages that the streams are in then get their true stamps.
"""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.libc.string import memset
from cython.cimports.whymiss.simulate.coherence import is_trapped, mode_of, try_fetch_in
from cython.cimports.whymiss.simulate.front import (
    LINE,
    has_room,
    hint_of,
    known_shift,
    page_hint_of,
    translate,
)
from cython.cimports.whymiss.simulate.native import (
    ANY_PAGES,
    KINDS,
    SEVERAL_CORES,
    SMALL_PAGES,
    TICK,
    Front,
    Stream,
    i64,
    least_stamp,
    lowest_bit,
    p_u32,
    rarely,
    status,
    u32,
    u64,
)
from cython.cimports.whymiss.simulate.skipper import MOST_CROSSINGS, SCALE, Crossing, Place

from whymiss.simulate.coherence import Agent

FEWEST_TRIPS = cython.declare(cython.const[u64], 6)


class Skipper:
    def __init__(self, agent: Agent) -> None:
        self.agent: Agent = agent
        self.streams: pointer[Stream]
        self.count: u64 = 0
        self.period: u64 = 0  # iterations after which every stream has its offset in a line again
        self.trips: u64 = 0  # the whole iterations of the last run
        self.stopped_at: u64 = 0  # and the accesses of one more
        self.places: pointer[Place]  # by stream
        self.calendar: p_u32  # by iteration: a bit for each stream that reaches a line in it
        self.crossings: pointer[Crossing]  # every access of one iteration, and then a period's
        self.end: pointer[Crossing]

    def prepare(self, count: u64) -> cython.bint:
        """Says whether it can take the loop, and enough accesses stay in their lines to pay."""
        if count > self.agent.core.front.lines.per_set:  # which is 0 in the general engine
            return False
        travel: u64 = 0
        strides: u64 = LINE
        for index in range(count):
            distance: u64 = max(self.streams[index].stride, -self.streams[index].stride)
            travel += min(distance, LINE)
            strides |= distance
        shift = lowest_bit(strides)
        self.count, self.period = count, cast(u64, LINE) >> shift
        return travel >> shift <= MOST_CROSSINGS and 2 * travel <= count * LINE

    def run(self, trips: u64) -> status:
        """Runs at most so many iterations."""
        self.trips = self.stopped_at = 0
        if trips < FEWEST_TRIPS:
            return 0
        duration = self.plan(trips) * self.count * TICK
        if not duration:
            return 0
        mode = mode_of(self.agent)
        if mode == SMALL_PAGES:
            duration = self.cross_lines(duration, SMALL_PAGES)
        elif mode == ANY_PAGES:
            duration = self.cross_lines(duration, ANY_PAGES)
        else:
            duration = self.cross_lines(duration, SEVERAL_CORES)
        self.settle(duration // TICK)
        return 0

    def plan(self, trips: u64) -> u64:
        """Lists the crossings in order, and returns the iterations before one straddles lines."""
        space_key = self.agent.ledger.space.key
        count, last = self.count, min(self.period, trips - 1)
        memset(self.calendar, 0, (last + 1) * sizeof(u32))
        self.calendar[0] = (cast(u64, 1) << count) - 1
        self.end = self.crossings
        for index in range(count):
            self.places[index].page_size = 0
        for trip in range(last + 1):
            due: u64 = self.calendar[trip]
            while due:
                index = lowest_bit(due)
                due &= due - 1
                stream, crossing = self.streams + index, self.end
                crossing.key = stream.address + stream.stride * trip + space_key
                offset = crossing.key % LINE
                if offset >= stream.fit:
                    return trip
                room: u64 = stream.fit - 1 - offset if stream.stride > 0 else offset
                stay: u64 = room * stream.reciprocal >> SCALE if stream.stride else trips
                crossing.step, crossing.place = stream.stride * self.period, self.places + index
                crossing.row, crossing.kind = stream.row, stream.tag % KINDS
                crossing.marks, crossing.stores = stream.marks, stream.stores
                crossing.time = (trip * count + index) * TICK
                crossing.last_time = crossing.time + stay * count * TICK
                self.end += 1
                if trip + stay < last:
                    self.calendar[trip + stay + 1] |= cast(u32, 1) << index
        return trips

    def cross_lines(self, duration: u64, mode: u64) -> i64:
        """Returns the time that has passed when it stops."""
        front: pointer[Front] = self.agent.core.front
        end, lap = self.end, self.period * self.count * TICK
        crossing: pointer[Crossing] = self.crossings
        origin = start = self.agent.core.clock[0] + TICK
        while start + crossing.time < origin + duration:
            key, place, now = crossing.key, crossing.place, start + crossing.time
            crossing.key += crossing.step
            if rarely(key - place.page >= place.page_size) and not self.turn_page(
                crossing, key, now
            ):
                return now - origin
            way: i64 = front.hints[hint_of(key)]
            stamp: u64 = start + crossing.last_time
            is_stamped: cython.bint = False
            if key - front.lines.tags[way] >= LINE or front.unused[way]:
                is_stamped = front.train == NULL  # prefetchers need the true time
                way = self.miss(front, crossing, key, stamp if is_stamped else now, mode)
            elif mode == SEVERAL_CORES and rarely(front.traps[2 * way + crossing.stores] != 0):
                way = -1 if self.meets_trap(self.streams + (place - self.places), key, way) else way
            if rarely(way < 0):
                return now - origin
            if not is_stamped:
                front.lines.used[way] = max(front.lines.used[way], stamp)
            crossing.marks[way] = True
            place.way = way
            crossing += 1
            if crossing == end:
                crossing = self.crossings + self.count
                start += lap
                if crossing == end:
                    break
        return duration

    def turn_page(self, crossing: pointer[Crossing], key: u64, now: u64) -> cython.bint:
        """Moves a stream to the key's page, unless the long path has to."""
        front, place = self.agent.core.front, crossing.place
        shift = known_shift(front, key)
        if not shift:
            return False
        page: u64 = key >> shift << shift
        way: i64 = front.page_hints[page_hint_of(page)]
        if place.page_size:
            self.stamp_page(place, now - self.count * TICK)
        if front.pages.tags[way] != page:
            if not has_room(front) or not self.can_spare_page(place, page >> shift, now):
                return False
            way = translate(front, key, crossing.row, now, ANY_PAGES)
        place.page, place.page_size, place.page_way = page, cast(u64, 1) << shift, way
        return True

    def stamp_page(self, place: pointer[Place], time: u64) -> None:
        used = self.agent.core.front.pages.used + place.page_way
        used[0] = max(used[0], time)

    def can_spare_page(self, mover: pointer[Place], number: u64, now: u64) -> cython.bint:
        """Brings the TLB's stamps up to date, and says whether no other stream needs its victim."""
        pages, count = cython.address(self.agent.core.front.pages), self.count
        index: u64 = mover - self.places
        for other in range(count):
            if other != index and self.places[other].page_size:
                age: u64 = index - other + (count if other > index else 0)
                self.stamp_page(self.places + other, now - age * TICK)
        first: u64 = (number & pages.set_mask) * pages.per_set
        victim: u64 = first + least_stamp(pages.used + first, pages.per_set)
        is_needed: cython.bint = False
        for other in range(count):
            place = self.places + other
            is_needed |= (other != index) & (place.page_size != 0) & (place.page_way == victim)
        return not is_needed

    def miss(
        self, front: pointer[Front], crossing: pointer[Crossing], key: u64, now: u64, mode: u64
    ) -> i64:
        """For a line that no hint leads to. Returns its way, or -1 with nothing done."""
        kind, stores, row = crossing.kind, crossing.stores, crossing.row
        page_way: i64 = crossing.place.page_way
        way: i64 = try_fetch_in(self.agent, front, key, kind, stores, row, now, page_way, mode)
        may_be_shared: cython.bint = mode == SEVERAL_CORES and rarely(way < 0) and has_room(front)
        if may_be_shared and self.agent.take_over(key, stores):
            way = try_fetch_in(self.agent, front, key, kind, stores, row, now, page_way, mode)
        return way

    def meets_trap(self, stream: pointer[Stream], key: u64, way: u64) -> cython.bint:
        """In a line that has some: whether the stream may, now or later."""
        front = self.agent.core.front
        return stream.stride != 0 or is_trapped(front, way, stream.stores, key, stream.fit)

    def settle(self, accesses: u64) -> None:
        """Stamps as the last access of each stream did, oldest first, and moves the streams on."""
        front, clock = self.agent.core.front, self.agent.core.clock
        self.trips, self.stopped_at = accesses // self.count, accesses % self.count
        clock[0] += accesses * TICK
        now, index = clock[0] - self.count * TICK, self.stopped_at
        for _ in range(self.count):
            now += TICK
            trips: u64 = self.trips + (index < self.stopped_at)
            if trips:
                place = self.places + index
                front.lines.used[place.way] = front.pages.used[place.page_way] = now
                self.streams[index].address += self.streams[index].stride * trips
            index = index + 1 if index + 1 != self.count else 0
