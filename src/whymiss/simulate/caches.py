# cython: infer_types=True
"""Caches and TLBs. They share a module so that the path of a miss compiles into one piece.

A key is an address plus its address space's number. Lines are tagged with keys, and only the choice
of a set looks at the simulated physical address.
"""

from __future__ import annotations

from collections.abc import MutableMapping

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.caches import FETCH_TO_STORE, FIFO, LRU, PLRU, RANDOM
from cython.cimports.whymiss.simulate.containers import peek
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    COLD,
    GOLDEN,
    HINTS,
    LOAD,
    MISSES,
    MODIFY,
    PREFETCH,
    SAMPLED,
    SAMPLED_CONFLICTS,
    STORE,
    STREAM,
    TICK,
    Shortcut,
    Totals,
    equal_lanes,
    hint_of,
    i64,
    least_stamp,
    lowest_bit,
    p_u8,
    p_u16,
    p_u64,
    rarely,
    status,
    u16,
    u64,
)
from cython.cimports.whymiss.simulate.shadow import watches

from whymiss.machine import description
from whymiss.simulate.containers import Buffer, Sparse
from whymiss.simulate.shadow import Shadow

POLICIES = {"lru": LRU, "plru": PLRU, "fifo": FIFO, "random": RANDOM}
LANES = cython.declare(cython.const[u64], 16)  # of equal_lanes()
TLB_HINT_BITS = cython.declare(cython.const[u64], 10)
DELAY = cython.declare(cython.const[u64], 0)  # its column in a row's costs

# The reply to a request.
DIRTY = cython.declare(cython.const[i64], 1)  # a victim cache is handing up a dirty line
MISSED = cython.declare(cython.const[i64], 2)
LATENCY = cython.declare(cython.const[i64], 4)


class Sets:
    """The tags of a set-associative store. Ways are numbered through all sets.

    A hit only stamps its way with the time, whatever the policy; each policy works out its victim
    from the stamps. Subclasses call these methods as `Sets.find(self, ...)`, which Cython inlines.
    """

    def __init__(
        self, count: int, ways: int, line: int, policy: str, page: int, clock: Buffer
    ) -> None:
        """`page` is the size of scattered frames, or 0 to index by virtual address."""
        self.count: u64 = count
        self.mask: u64 = count - 1 if count.bit_count() == 1 else -1
        self.ways: u64 = ways
        self.line_shift: u64 = line.bit_length() - 1
        self.line_mask: u64 = -cast(u64, line)
        self.scattered: cython.bint = page % (count * line) != 0
        self.page_shift: u64 = max(page.bit_length() - 1, 0)
        self.policy: int = POLICIES[policy]
        self.draws: u64 = 0
        self.totals: pointer[Totals] = NULL  # the running thread's; see Core.resume
        self.clock_memory: Buffer = clock
        self.clock: p_u64 = cast(p_u64, clock.data)

        # The padding is read by equal_lanes(), and keeps the arrays out of step in the host's caches.
        padded = self.count * self.ways + 5 * 64
        self.memory: Buffer = Buffer(padded * (3 * sizeof(u64) + sizeof(u16) + 1))
        self.memory.use_huge_pages()
        self.tags: p_u64 = cast(p_u64, self.memory.data)
        self.used: p_u64 = self.tags + padded
        self.prints: p_u16 = cast(p_u16, self.used + 2 * padded)  # a hash of each tag
        self.dirty: p_u8 = cast(p_u8, self.prints + padded)
        self.order: p_u64 = self.used + padded if self.policy == FIFO else self.used

    def first_way(self, line: u64) -> u64:
        address = line % ADDRESS_LIMIT
        if self.scattered:
            offset_mask = (cast(u64, 1) << self.page_shift) - 1
            frame = scramble(line & ~offset_mask) % ADDRESS_LIMIT & ~offset_mask
            address = frame | line & offset_mask
        index = (address >> self.line_shift) & self.mask
        if index >= self.count:
            index %= self.count
        return index * self.ways

    def find(self, first: u64, line: u64) -> i64:
        """The way that holds the line, or -1."""
        wanted = fingerprint(line)
        end = first + self.ways
        while first < end:
            # Lanes past the set's end do no harm: a line is never in another set.
            matches = equal_lanes(self.prints + first, wanted)
            while matches:
                way = first + lowest_bit(matches)
                if self.tags[way] == line:
                    return way
                matches &= matches - 1
            first += LANES
        return -1

    def victim(self, first: u64) -> u64:
        """The first empty way if there is one, else the policy's choice."""
        if self.ways == 1:
            return first
        oldest = first + least_stamp(self.order + first, self.ways)
        if self.policy == PLRU and self.order[oldest]:
            return self.tree_victim(first)
        if self.policy == RANDOM and self.order[oldest]:
            self.draws += GOLDEN
            return first + ((scramble(self.draws) >> 32) * self.ways >> 32)
        return oldest

    def tree_victim(self, first: u64) -> u64:
        """Each node of a PLRU tree points away from the half below it that was used last."""
        count = self.ways
        while count > 1:
            half = count // 2
            left: u64 = 0
            right = self.used[first + count - 1]
            for way in range(first, first + half):
                left, right = max(left, self.used[way]), max(right, self.used[way + half])
            turn: u64 = left > right
            first, count = first + turn * half, half + turn * (count % 2)
        return first

    def tick(self) -> u64:
        self.clock[0] += TICK
        return self.clock[0]

    def touch(self, way: u64) -> None:
        self.used[way] = self.tick()

    def install(self, way: u64, line: u64) -> None:
        self.used[way] = self.order[way] = self.tick()
        self.tags[way], self.prints[way] = line, fingerprint(line)

    def clear(self, way: u64) -> None:
        self.tags[way] = self.used[way] = self.order[way] = 0
        self.prints[way] = self.dirty[way] = 0


class Tlb(Sets):
    def __init__(
        self, spec: description.Tlb, page: int, below: Tlb | None, column: int, clock: Buffer
    ) -> None:
        super().__init__(spec.entries // spec.ways, spec.ways, page, "lru", 0, clock)
        self.below: Tlb | None = below
        self.column: u64 = column
        self.miss_latency: u64 = spec.miss_latency
        self.hint_memory: Buffer = Buffer(sizeof(u16) << TLB_HINT_BITS)
        self.hints: p_u16 = cast(p_u16, self.hint_memory.data)  # by page: the way it was last in

    def translate(self, key: u64, costs: p_u64) -> u64:
        """Returns the way that holds the page afterwards."""
        page = key & self.line_mask
        hint = self.hints + (page * GOLDEN >> 64 - TLB_HINT_BITS)
        if self.tags[hint[0]] == page:
            Sets.touch(self, hint[0])
        else:
            hint[0] = self.search(page, costs)
        return hint[0]

    def search(self, page: u64, costs: p_u64) -> u64:
        first = Sets.first_way(self, page)
        way: i64 = Sets.find(self, first, page)
        if way >= 0:
            Sets.touch(self, way)
            return way
        costs[self.column] += 1
        costs[DELAY] += self.miss_latency
        self.totals.delay += self.miss_latency
        if self.below is None:
            self.totals.tlb_misses += 1
        else:
            self.below.search(page, costs)
        way = Sets.victim(self, first)
        Sets.install(self, way, page)
        return way


class Cache(Sets):
    """One instance of a level. `above` and its `sibling`s are the instances that it serves."""

    def __init__(
        self,
        spec: description.Cache,
        machine: description.Machine,
        below: Cache | None,
        column: int,
        clock: Buffer,
    ) -> None:
        page = machine.page_size if machine.memory.frames == "scattered" else 0
        super().__init__(spec.sets, spec.ways, spec.line, spec.replacement, page, clock)
        self.shadow: Shadow = Shadow(spec.sets * spec.ways, self.line_shift)
        self.shadow.tags, self.shadow.used = self.tags, self.used
        self.seen: Sparse  # the running thread's; see Core.resume
        self.line_size: u64 = spec.line
        self.through: cython.bint = spec.write == "through"
        self.inclusive: cython.bint = spec.inclusion == "inclusive"
        self.is_victim: cython.bint = spec.inclusion == "victim"
        self.column: u64 = column

        self.latencies: p_u64
        self.latencies[LOAD] = spec.latency
        self.latencies[STORE] = self.latencies[FETCH_TO_STORE] = spec.store_latency
        self.memory_latency: u64 = machine.memory.latency
        self.requests: p_u64
        self.bytes_in: u64 = 0
        self.bytes_out: u64 = 0
        self.way: u64 = 0  # where the last request left its line

        self.below: Cache | None = below
        self.above: Cache | None = None
        self.sibling: Cache | None = None
        if below is not None:
            self.sibling, below.above = below.above, self
        # If so, a line that the next level has must have come through here, and is not cold.
        self.feeds_alone: cython.bint = below is not None and below.line_size == self.line_size
        if self.sibling is not None:
            self.feeds_alone = self.sibling.feeds_alone = False

    @property
    def loads(self) -> int:
        return self.requests[LOAD]

    @property
    def stores(self) -> int:
        return self.requests[STORE] + self.requests[FETCH_TO_STORE]

    def request(self, key: u64, size: u64, kind: u64, costs: p_u64) -> i64:
        """Serves a LOAD, PREFETCH or STORE within one line, or the fetch for a store's miss.

        Returns LATENCY x the latency of the level that had the line, plus the flags of a reply.
        """
        self.requests[kind] += 1
        return self.serve(key, size, kind, costs)

    def serve(self, key: u64, size: u64, kind: u64, costs: p_u64) -> i64:
        line = key & self.line_mask
        first = Sets.first_way(self, line)
        way = Sets.find(self, first, line)
        if way < 0:
            return self.miss(first, line, size, kind, costs) | MISSED
        Sets.touch(self, way)
        self.way = way
        reply = LATENCY * self.latencies[kind]
        if kind == STORE:
            if self.through:
                self.write_through(line, size, costs)
            else:
                self.dirty[way] = True
        elif rarely(self.is_victim):
            return reply | DIRTY * self.drop(way)
        return reply

    def miss(self, first: u64, line: u64, size: u64, kind: u64, costs: p_u64) -> i64:
        reply: i64
        if rarely((self.through or self.is_victim) and kind == STORE):
            reply = self.write_through(line, size, costs)
        else:
            self.bytes_in += self.line_size
            if self.below is None:
                reply = LATENCY * self.memory_latency | MISSED
            else:
                fetch = FETCH_TO_STORE if kind == STORE else kind
                reply = self.below.request(line, self.line_size, fetch, costs)
            if not rarely(self.is_victim):
                self.way = self.fill(first, line, (kind == STORE) | reply & DIRTY)
                reply -= reply & DIRTY

        mine = costs + self.column
        mine[MISSES] += 1
        if self.below is None:
            self.totals.llc_misses += 1
        cold: cython.bint = False
        if reply & MISSED or not self.feeds_alone:
            cold = self.first_request(line)
            mine[COLD] += cold
        if rarely(watches(self.shadow, line)):
            verdict = self.shadow.judge(line, self.way, Sets.tick(self))
            if verdict >= 0 and not cold:
                mine[SAMPLED] += 1
                mine[SAMPLED_CONFLICTS] += verdict
        self.shadow.countdown -= 1
        if rarely(not self.shadow.countdown):
            self.shadow.toggle()
        return reply

    def first_request(self, line: u64) -> cython.bint:
        number = line % ADDRESS_LIMIT >> self.line_shift
        word = cast(p_u64, peek(self.seen, number // 64))
        if rarely(word == NULL):
            word = cast(p_u64, self.seen.cell(number // 64))
        before = word[0]
        word[0] = before | cast(u64, 1) << number % 64
        return word[0] != before

    def write_through(self, key: u64, size: u64, costs: p_u64) -> i64:
        self.bytes_out += size
        if self.below is None:
            return LATENCY * self.memory_latency | MISSED
        return self.below.request(key, size, STORE, costs)

    def fill(self, first: u64, line: u64, dirty: cython.bint) -> u64:
        way = Sets.victim(self, first)
        if self.used[way]:
            self.evict(way)
        Sets.install(self, way, line)
        if rarely(dirty & self.through):
            self.write_back(line, self.line_size)
            dirty = False
        self.dirty[way] = dirty
        return way

    def evict(self, way: u64) -> None:
        line = self.tags[way]
        dirty: cython.bint = self.dirty[way]
        if rarely(watches(self.shadow, line)):
            self.shadow.evicted(way)
        dirty |= self.recall_above(line)
        if self.below is not None and self.below.is_victim:
            self.bytes_out += self.line_size
            self.below.take_victim(line, dirty)
        elif dirty:
            self.write_back(line, self.line_size)

    def write_back(self, line: u64, size: u64) -> None:
        """Sends dirty bytes to the first level below that has their line, which is not a use."""
        self.bytes_out += size
        if self.below is None:
            return
        line &= self.below.line_mask
        way = Sets.find(self.below, Sets.first_way(self.below, line), line)
        if way < 0 or self.below.through:
            self.below.write_back(line, size)
        else:
            self.below.dirty[way] = True

    def take_victim(self, line: u64, dirty: cython.bint) -> None:
        first = Sets.first_way(self, line)
        way = Sets.find(self, first, line)
        if way >= 0:  # another core had a copy
            dirty |= self.drop(way)
        self.fill(first, line, dirty)

    def recall_above(self, line: u64) -> cython.bint:
        return self.inclusive and self.above is not None and self.above.recall(line, self.line_size)

    def recall(self, start: u64, size: u64) -> cython.bint:
        """Takes a range out of this cache, its siblings and all above. Was any of it dirty?"""
        dirty: cython.bint = False
        for part in range(size // self.line_size):
            line = start + part * self.line_size
            newer: cython.bint = self.above is not None and self.above.recall(line, self.line_size)
            way = Sets.find(self, Sets.first_way(self, line), line)
            if (way >= 0 and self.drop(way)) or newer:
                self.bytes_out += self.line_size
                dirty = True
        return dirty | (self.sibling is not None and self.sibling.recall(start, size))

    def drop(self, way: u64) -> cython.bint:
        """Empties a way, and says whether it was dirty."""
        dirty = self.dirty[way]
        if rarely(watches(self.shadow, self.tags[way])):
            self.shadow.evicted(way)
        Sets.clear(self, way)
        return dirty

    def bypass(self, key: u64, size: u64) -> None:
        """A non-temporal store goes to memory, and pushes any copy of its line ahead of it."""
        line = key & self.line_mask
        way = Sets.find(self, Sets.first_way(self, line), line)
        if way >= 0:
            if self.recall_above(line) | self.drop(way):
                self.write_back(line, self.line_size)
        self.bytes_out += size
        if self.below is not None:
            self.below.bypass(key, size)


class Core:
    """Sends accesses down a core's caches and TLBs, and lays the short path for later hits.

    A hint leads from a key to the L1 way that last held it, and each way to the TLB way of its page.
    Neither is ever invalidated: the short path checks both tags.
    """

    def __init__(self, cache: Cache, tlb: Tlb | None) -> None:
        self.cache: Cache = cache
        self.tlb: Tlb | None = tlb
        self.missed: u64 = 0  # accesses that missed L1, once or more
        self.streamed: u64 = 0

        ways = cache.count * cache.ways
        self.memory: Buffer = Buffer(2 * sizeof(u64) + (HINTS + ways) * sizeof(u16) + ways)
        self.shortcut: Shortcut
        path = cython.address(self.shortcut)
        path.tags, path.used = cache.tags, cache.used
        if tlb is None:  # one entry of ours stands for a page that holds everything
            path.page_tags = cast(p_u64, self.memory.data)
            path.page_used, path.page_size = path.page_tags + 1, -1
        else:
            path.page_tags, path.page_used = tlb.tags, tlb.used
            path.page_size = -tlb.line_mask
        path.hints = cast(p_u16, self.memory.data + 2 * sizeof(u64))
        self.unread: p_u8 = cast(p_u8, path.hints + HINTS + ways)  # what loads mark for dirty

    def resume(self, seen: MutableMapping[object, Sparse], totals: pointer[Totals]) -> status:
        """Points each level at the state of the thread and address space that are about to run."""
        cache: Cache | None = self.cache
        while cache is not None:
            if cache not in seen:
                seen[cache] = Sparse(sizeof(u64))
            cache.seen, cache.totals = seen[cache], totals
            cache = cache.below
        tlb: Tlb | None = self.tlb
        while tlb is not None:
            tlb.totals = totals
            tlb = tlb.below
        return 0

    def access(self, key: u64, size: u64, kind: u64, costs: p_u64) -> status:
        """`kind` is LOAD, STORE, MODIFY, STREAM or PREFETCH."""
        self.streamed += kind == STREAM
        if kind == MODIFY:
            self.access(key, size, LOAD, costs)
            kind = STORE
        missed: cython.bint = False
        while size:
            part = min(size, self.cache.line_size - (key & ~self.cache.line_mask))
            if kind == STREAM:
                self.translate(key, costs)
                self.cache.bypass(key, part)
            else:
                missed |= self.visit(key, part, kind, costs, missed)
            key += part
            size -= part
        return 0

    def visit(
        self, key: u64, size: u64, kind: u64, costs: p_u64, has_missed: cython.bint
    ) -> cython.bint:
        """A LOAD, STORE or PREFETCH of one line. Says whether it missed L1."""
        translation = self.translate(key, costs)
        reply = self.cache.serve(key, size, kind, costs)
        # A store that leaves its line out of the cache makes a wrong hint, which does no harm.
        self.shortcut.hints[hint_of(key)] = self.cache.way
        self.shortcut.hints[HINTS + self.cache.way] = translation
        if not reply & MISSED:
            return False
        delay = reply // LATENCY
        if not has_missed:
            self.missed += kind != PREFETCH
            delay -= self.cache.latencies[kind]  # every access is charged one hit in the end
        costs[DELAY] += delay
        self.cache.totals.delay += delay
        self.cache.totals.l1_misses += 1
        return True

    def translate(self, key: u64, costs: p_u64) -> u64:
        return 0 if self.tlb is None else self.tlb.translate(key, costs)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def fingerprint(line: u64) -> u16:
    return line * GOLDEN >> 48


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def scramble(value: u64) -> u64:
    for _ in range(2):
        value = (value ^ value >> 29) * GOLDEN
    return value ^ value >> 32
