# cython: infer_types=True
"""Tells conflict misses from capacity misses, for a sample of them.

A miss is a conflict if a fully associative LRU cache of the same size, the shadow, has the line.
A shadow that follows its cache's stamps need hear only of misses and evictions, so hits cost
nothing: it reads a line's last use from the cache when it is about to drop that line.

Two kinds of sampling keep it cheap. The shadow of a large cache watches one line in `thinning`
and is that much smaller. After a first stretch, it also watches only one part in `duty` of the run.
"""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.native import (
    GOLDEN,
    Entry,
    Shadowed,
    p_u32,
    p_u64,
    u32,
    u64,
)
from cython.cimports.whymiss.simulate.shadow import watches

from whymiss.simulate.containers import Buffer

RARITY = 128  # thinning x duty
MAX_THINNING = 64
MIN_LINES = 1024  # a thinner shadow would blur the line between fitting and not
FIRST_STRETCH = 1 << 16  # misses
# A burst lasts this many times as many misses as the cache has lines, and the first of those
# only warms the shadow up.
BURST = cython.declare(cython.const[u64], 4)
SURVIVORS_CHECKED = cython.declare(cython.const[u64], 8)  # at each miss


def thinning(lines: int) -> int:
    return min(max(lines // MIN_LINES, 1), MAX_THINNING)


class Shadow:
    def __init__(self, lines: int, line_size: int) -> None:
        self.ways: u64 = lines
        self.line_shift: u64 = line_size.bit_length() - 1
        self.thinning: u64 = thinning(lines)
        self.duty: u64 = RARITY // self.thinning
        self.threshold: u64 = cast(u64, -1) // self.thinning
        self.capacity: u64 = lines // self.thinning
        self.watching: cython.bint = True
        self.countdown: u64 = FIRST_STRETCH + BURST * self.ways  # misses until toggle()
        self.warm_up: u64 = 0
        self.tags: p_u64 = NULL
        self.used: p_u64 = NULL

        count = self.capacity + 1
        self.memory: Buffer = Buffer(count * (sizeof(Entry) + sizeof(Shadowed) + 3 * sizeof(u32)))
        # A heap of (last use, index in `lines` xor position + 1), so that zeros are a valid start.
        self.queue: pointer[Entry] = cast(pointer[Entry], self.memory.data)
        self.lines: pointer[Shadowed] = cast(pointer[Shadowed], self.queue + count)
        self.buckets: p_u32 = cast(p_u32, self.lines + count)
        # Ways whose lines the shadow has dropped but the cache has not. A hit brings them back.
        self.survivors: p_u32 = self.buckets + 2 * count
        self.survivor_count: u64 = 0
        self.hand: u64 = 0

    def follow(self, tags: p_u64, used: p_u64) -> None:
        self.tags, self.used = tags, used

    def toggle(self) -> None:
        self.countdown = BURST * self.ways
        if self.duty == 1:
            return
        self.watching = not self.watching
        if not self.watching:
            self.countdown *= self.duty - 1
            return
        self.warm_up = self.capacity
        for way in range(self.ways if self.tags != NULL else 0):
            if self.tags[way] and watches(self, self.tags[way]):
                self.touch(self.tags[way], way, self.used[way])

    def judge(self, line: u64, way: u64, now: u64) -> cython.int:
        """Hears of a miss. Returns 1 for a conflict, 0 for none, and -1 if it cannot say yet."""
        self.check_survivors(line)
        present: cython.bint = self.touch(line, way, now)
        if self.warm_up:
            self.warm_up -= 1
            return -1
        return present

    def check_survivors(self, missed: u64) -> None:
        for _ in range(min(self.survivor_count, SURVIVORS_CHECKED)):
            self.hand = (self.hand or self.survivor_count) - 1
            way: u64 = self.survivors[self.hand]
            line = self.tags[way]
            if line and line != missed and watches(self, line):
                if self.used[way] < self.queue.key:
                    continue
                self.touch(line, way, self.used[way])
            self.survivor_count -= 1
            self.survivors[self.hand] = self.survivors[self.survivor_count]

    def evicted(self, way: u64) -> None:
        if watches(self, self.tags[way]):
            self.lines[self.link(self.tags[way])[0]].used = self.used[way]

    def link(self, line: u64) -> p_u32:
        """The link that leads to the line, or else the 0 that ends its chain."""
        mixed: u64 = ((line >> self.line_shift) * GOLDEN * self.thinning) >> 32
        link: p_u32 = self.buckets + (mixed * 2 * self.capacity >> 32)
        while link[0] and self.lines[link[0]].line != line:
            link = cython.address(self.lines[link[0]].next)
        return link

    def touch(self, line: u64, way: u64, stamp: u64) -> cython.bint:
        index: u64 = self.link(line)[0]
        present: cython.bint = index != 0
        while not index:
            if stamp < self.queue.key:
                return False
            oldest: pointer[Shadowed] = self.lines + (self.queue.value ^ 1)
            resident: cython.bint = (
                oldest.line != 0 and self.tags != NULL and self.tags[oldest.way] == oldest.line
            )
            if resident:
                oldest.used = self.used[oldest.way]
            if oldest.used > self.queue.key:
                self.sink(oldest.used)
                continue
            if resident and self.survivor_count < self.capacity:
                self.survivors[self.survivor_count] = oldest.way
                self.survivor_count += 1
            if oldest.line:
                self.link(oldest.line)[0] = oldest.next
            index = oldest - self.lines
            self.link(line)[0] = index
            oldest.line, oldest.next = line, 0
            self.sink(stamp)
        self.lines[index].used, self.lines[index].way = stamp, way
        return present

    def sink(self, stamp: u64) -> None:
        """Gives the head of the queue a later stamp."""
        index = self.queue.value ^ 1
        at: u64 = 0
        while 2 * at + 1 < self.capacity:
            child: u64 = 2 * at + 1
            child += (child + 1 < self.capacity) & (
                self.queue[child + 1].key < self.queue[child].key
            )
            if self.queue[child].key >= stamp:
                break
            self.queue[at].key = self.queue[child].key
            self.queue[at].value = self.queue[child].value ^ (child + 1) ^ (at + 1)
            at = child
        self.queue[at].key, self.queue[at].value = stamp, index ^ (at + 1)
