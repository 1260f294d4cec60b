"""Finds room for blocks that move, where the program has nothing.

A room belongs to a block's recorded address. So a block that takes over a freed one's place takes
over its room too, and finds its lines in the cache, as it would have.
"""

import itertools
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field

from whymiss.errors import WhymissError
from whymiss.machine.description import HUGE_PAGE
from whymiss.whatif.plans import Plan

FIRST_ROOM = 1 << 47  # Linux maps nothing above this unless it is asked to
LAST_ROOM = 0xFFFF << 32  # short of the vsyscall page
PAGE = 1 << 12  # smaller blocks are pooled
LINE = 64
GRAIN, HEADER = 16, 8  # of glibc's malloc
ARENA = 1 << 26  # of glibc's threads, whose small blocks must not become neighbours


@dataclass(slots=True)
class Pool:
    """The rooms of one part of one copy of a variable's blocks in one arena."""

    rooms: dict[tuple[int, int], int] = field(default_factory=dict)  # by start and capacity
    free: int = 0  # for small blocks, up to the end of a huge page
    end: int = 0


class Rooms:
    """Shared by the passes over a trace, so that what one learns of a page holds in the next."""

    def __init__(self) -> None:
        self._end = FIRST_ROOM
        self._pools: defaultdict[tuple[Plan, int, int, int], Pool] = defaultdict(Pool)
        self._paddings = itertools.count(1)

    def room(self, plan: Plan, start: int, size: int, part: int, copy: int) -> int:
        """For `size` bytes of the block that was recorded at `start`."""
        pool = self._pools[plan, part, copy, start // ARENA]
        capacity = size + -size % GRAIN if size < PAGE else 1 << size.bit_length()
        if not (room := pool.rooms.get((start, capacity))):
            if size < PAGE:
                room = self._small(plan, start, size, pool)
            else:
                # It keeps as many low bits as arrays of its size can conflict by. Further parts are
                # new arrays, which have only their place in a page in common.
                period = PAGE if part else min(capacity, HUGE_PAGE)
                room = self._take(plan, start, period, capacity, plan.wants_huge_pages)
            pool.rooms[start, capacity] = room
        return room

    def starts(self, addresses: list[int]) -> list[int]:
        """That of the room that each address is in."""
        pools = self._pools.values() if addresses else ()
        starts = sorted(room for pool in pools for room in pool.rooms.values())
        return [starts[bisect_right(starts, address) - 1] for address in addresses]

    def _small(self, plan: Plan, start: int, size: int, pool: Pool) -> int:
        """They are packed as by malloc, but those of a line or more keep their place in it."""
        period = max(LINE if size >= LINE else GRAIN, plan.alignment)
        room = pool.free + (start + -start % plan.alignment - pool.free) % period
        length = max(size + -size % GRAIN, size + HEADER)
        if room + length > pool.end:
            room = self._take(plan, start, PAGE, length, is_apart=True)
            pool.end = self._end
        pool.free = room + length + plan.padding
        return room

    def _take(self, plan: Plan, start: int, period: int, size: int, is_apart: bool) -> int:
        """Fresh pages, in huge pages of their own if they are to be apart."""
        wanted = start + -start % plan.alignment
        if plan.padding:
            wanted += plan.padding * next(self._paddings)
        page = HUGE_PAGE if is_apart else PAGE
        self._end += -self._end % page
        room = self._end + (wanted - self._end) % max(period, plan.alignment)
        self._end = whole_pages(room, size, page).stop
        if self._end > LAST_ROOM:
            raise WhymissError("The changed variables outgrow the address space; pad them less.")
        return room


def pages_of(room: int, size: int) -> range:
    """A large room's own, or those that a small one shares."""
    return whole_pages(room, size, HUGE_PAGE if size < PAGE else PAGE)


def whole_pages(start: int, size: int, page: int = PAGE) -> range:
    return range(start - start % page, start + size + -(start + size) % page)
