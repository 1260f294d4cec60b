# cython: infer_types=True
"""Caches and TLBs of every kind, which follow each access all the way down.

Lines are tagged with keys. Only the choice of a set looks at the simulated physical address.
"""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.caches import FETCH_TO_STORE, FIFO, LRU, PLRU, RANDOM
from cython.cimports.whymiss.simulate.containers import mark
from cython.cimports.whymiss.simulate.dram import read_line
from cython.cimports.whymiss.simulate.effects import (
    BY_PREFETCH,
    EVICTED,
    WAS_DIRTY,
    Effects,
    blame,
    note_effect,
)
from cython.cimports.whymiss.simulate.frames import is_huge, physical
from cython.cimports.whymiss.simulate.front import LINE, drop_hint, find, fingerprint, leave_hint
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    COLD,
    DELAY,
    FRONT_WAYS,
    GOLDEN,
    LOAD,
    MISSES,
    NUMBER,
    PADDING,
    PREFETCH,
    REGION_SHIFT,
    SAMPLED,
    SAMPLED_CONFLICTS,
    STORE,
    TICK,
    Context,
    Front,
    Totals,
    Ways,
    i64,
    least_stamp,
    p_u8,
    p_u16,
    p_u64,
    rarely,
    status,
    u16,
    u64,
)
from cython.cimports.whymiss.simulate.prefetch.unit import (
    admits,
    is_unused,
    note_miss,
    note_prefetch,
    note_use,
    train,
)
from cython.cimports.whymiss.simulate.shadow import watches

from whymiss.machine import description
from whymiss.simulate.containers import Buffer, Sparse
from whymiss.simulate.core import Core
from whymiss.simulate.dram import Dram
from whymiss.simulate.frames import Frames
from whymiss.simulate.prefetch.unit import Unit, unit_for
from whymiss.simulate.shadow import Shadow

POLICIES = {"lru": LRU, "plru": PLRU, "fifo": FIFO, "random": RANDOM}

# The reply to a request.
DIRTY = cython.declare(cython.const[i64], 1)  # a victim cache is handing up a dirty line
MISSED = cython.declare(cython.const[i64], 2)
LATENCY = cython.declare(cython.const[i64], 4)


class Sets:
    """The tags of a set-associative store.

    A hit only stamps its way with the time, whatever the policy; each policy works out its victim
    from the stamps.
    """

    def __init__(self, count: int, ways: int, line: int, policy: str, clock: Buffer) -> None:
        self.count: u64 = count
        self.line_shift: u64 = line.bit_length() - 1
        self.line_mask: u64 = -cast(u64, line)
        self.policy: int = POLICIES[policy]
        self.draws: u64 = 0
        self.clock_memory: Buffer = clock
        self.clock: p_u64 = cast(p_u64, clock.data)

        self.ways: u64 = ways
        self.set_mask: u64 = count - 1 if count.bit_count() == 1 else -1
        padded = self.count * self.ways + PADDING
        self.memory: Buffer = Buffer(padded * (3 * sizeof(u64) + sizeof(u16) + 1))
        self.memory.use_huge_pages()
        self.tags: p_u64 = cast(p_u64, self.memory.data)  # these four are as in Ways
        self.used: p_u64 = self.tags + padded
        self.prints: p_u16 = cast(p_u16, self.used + 2 * padded)
        self.dirty: p_u8 = cast(p_u8, self.prints + padded)
        self.order: p_u64 = self.used + (padded if self.policy == FIFO else 0)

    def move_to(self, ways: pointer[Ways]) -> None:
        """Lets the hot loop see the tags. They must still be empty."""
        if self.order == self.used:
            self.order = ways.used
        self.tags, self.used = ways.tags, ways.used
        self.prints, self.dirty = ways.prints, ways.dirty

    def first_way(self, index: u64) -> u64:
        """Of the set for a line or page with this number."""
        index &= self.set_mask
        if index >= self.count:
            index %= self.count
        return index * self.ways

    def find(self, first: u64, line: u64) -> i64:
        return find(self.tags, self.prints, first, self.ways, line)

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
        self,
        level: int,
        machine: description.Machine,
        below: Tlb | None,
        column: int,
        clock: Buffer,
    ) -> None:
        spec, page = machine.tlbs[level - 1], machine.page_size
        super().__init__(spec.entries // spec.ways, spec.ways, page, "lru", clock)
        self.below: Tlb | None = below
        self.column: u64 = column
        self.miss_latency: u64 = spec.miss_latency
        self.totals: pointer[Totals] = NULL

    def resume(self, context: pointer[Context]) -> None:
        self.totals = context.totals
        if self.below is not None:
            self.below.resume(context)

    def translate(self, key: u64, shift: u64, costs: p_u64) -> u64:
        """Returns the way that holds the page afterwards."""
        page = key >> shift << shift
        first = self.first_way(page % ADDRESS_LIMIT >> shift)
        way: i64 = self.find(first, page)
        if way >= 0:
            self.touch(way)
            return way
        costs[self.column] += 1
        costs[DELAY] += self.miss_latency
        self.totals.delay += self.miss_latency
        if self.below is None:
            self.totals.tlb_misses += 1
        else:
            self.below.translate(page, shift, costs)
        way = self.victim(first)
        self.install(way, page)
        return way


class Cache(Sets):
    """One instance of a level. `above` and its `sibling`s are the instances that it serves."""

    def __init__(
        self,
        level: int,
        machine: description.Machine,
        below: Cache | None,
        column: int,
        dram: Dram,
        clock: Buffer,
        effects: Buffer | None = None,
    ) -> None:
        spec = machine.caches[level - 1]
        super().__init__(spec.sets, spec.ways, spec.line, spec.replacement, clock)
        self.shadow: Shadow = Shadow(spec.sets * spec.ways, spec.line)
        self.shadow.follow(self.tags, self.used)
        self.unit: Unit | None = unit_for(level, machine)
        self.front: pointer[Front] = NULL  # if the hot loop sees this cache
        self.effect_memory: Buffer | None = effects  # if a probe wants to hear of them
        self.effects: pointer[Effects] = NULL
        if effects is not None:
            self.effects = cast(pointer[Effects], effects.data)
        self.level: u64 = level
        self.dram: Dram = dram
        self.frames: Frames = dram.frames
        self.seen: cython.p_void = NULL
        self.totals: pointer[Totals] = NULL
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
        if machine.prefetchers:
            self.feeds_alone = False
        if self.sibling is not None:
            self.feeds_alone = self.sibling.feeds_alone = False

    @property
    def loads(self) -> int:
        return self.requests[LOAD]

    @property
    def stores(self) -> int:
        return self.requests[STORE] + self.requests[FETCH_TO_STORE]

    def resume(self, context: pointer[Context]) -> None:
        self.seen, self.totals = context.seen[self.level - 1], context.totals
        if self.unit is not None:
            self.unit.resume(context)
        if self.below is not None:
            self.below.resume(context)

    def set_of(self, line: u64) -> u64:
        return self.first_way(physical(self.frames, line) >> self.line_shift)

    def holds(self, start: u64, size: u64, levels: u64) -> cython.bint:
        if not levels:
            return False
        for part in range(size >> self.line_shift):
            line = start + part * self.line_size
            if self.find(self.set_of(line), line) >= 0:
                return True
        return self.below is not None and self.below.holds(start, size, levels - 1)

    def expel(self, start: u64, size: u64, levels: u64) -> u64:
        if not levels:
            return 0
        held: u64 = 0 if self.below is None else 2 * self.below.expel(start, size, levels - 1)
        for part in range(size >> self.line_shift):
            line = start + part * self.line_size
            way = self.find(self.set_of(line), line)
            if way >= 0:
                self.drop(way)
                held |= not is_unused(self.unit, line)
        return held

    def request(self, key: u64, size: u64, kind: u64, costs: p_u64) -> i64:
        """Serves a LOAD, PREFETCH or STORE within one line, or the fetch for a store's miss.

        Returns LATENCY x the latency of the level that had the line, plus the flags of a reply.
        """
        self.requests[kind] += 1
        reply = self.serve(key, size, kind, costs)
        if rarely(self.unit is not None):
            self.follow_up(key & self.line_mask, costs, reply & MISSED != 0)
        return reply

    def serve(self, key: u64, size: u64, kind: u64, costs: p_u64) -> i64:
        line = key & self.line_mask
        first = self.set_of(line)
        way = self.find(first, line)
        if way < 0:
            return self.miss(first, line, size, kind, costs) | MISSED
        self.touch(way)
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
                delay = self.dram.remote_delay * read_line(self.dram, line, costs)
                reply = LATENCY * (self.memory_latency + delay) | MISSED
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
            cold = mark(cast(Sparse, self.seen), line >> self.line_shift)
            mine[COLD] += cold
        verdict = self.judge(line)
        if rarely(verdict >= 0) and not cold:
            mine[SAMPLED] += 1
            mine[SAMPLED_CONFLICTS] += verdict
        return reply

    def judge(self, line: u64) -> cython.int:
        """Tells the shadow of a line that was just fetched, and returns its verdict."""
        verdict: cython.int = -1
        if rarely(watches(self.shadow, line)):
            verdict = self.shadow.judge(line, self.way, self.tick())
        self.shadow.countdown -= 1
        if rarely(not self.shadow.countdown):
            self.shadow.toggle()
        return verdict

    def follow_up(self, key: u64, costs: p_u64, missed: cython.bint) -> status:
        """Lets the prefetchers act on a demand, if it missed or was a line's first use."""
        if self.unit is None:
            return 0
        if missed:
            note_miss(self.unit, key)
        elif note_use(self.unit, key, costs):
            mark(cast(Sparse, self.seen), key >> self.line_shift)
            if self.below is not None:
                self.below.follow_up(key & self.below.line_mask, costs, False)
        else:
            return 0
        for index in range(train(self.unit, key, costs[NUMBER], missed)):
            self.fetch_ahead(self.unit.wishes.lines[index], costs)
        return 0

    def fetch_ahead(self, line: u64, costs: p_u64) -> status:
        first = self.set_of(line)
        if self.find(first, line) < 0 and admits(cast(Unit, self.unit), line):
            cause = blame(self.effects, BY_PREFETCH)
            self.bring(first, line, costs, True)
            blame(self.effects, cause)
            if self.front != NULL:
                for part in range((self.line_size + LINE - 1) // LINE):  # each has its own hint
                    drop_hint(self.front, line + part * LINE)
        return 0

    def supply(self, key: u64, costs: p_u64) -> cython.bint:
        """Serves a prefetcher above. Says whether the line goes up dirty."""
        line = key & self.line_mask
        first = self.set_of(line)
        way = self.find(first, line)
        if way < 0:
            return self.bring(first, line, costs, not self.is_victim)
        self.touch(way)
        return self.is_victim and self.drop(way)

    def bring(self, first: u64, line: u64, costs: p_u64, keeps: cython.bint) -> cython.bint:
        """As miss(), for a prefetch. Says whether the line goes up dirty."""
        self.bytes_in += self.line_size
        note_prefetch(cast(Unit, self.unit), line, costs)
        note_effect(self.effects, line, self.level, 0)
        dirty: cython.bint = False
        if self.below is None:
            self.dram.fetch_ahead(line, costs)
        else:
            dirty = self.below.supply(line, costs)
        if keeps:
            self.way = self.fill(first, line, dirty)
        self.judge(line)
        return dirty and not keeps

    def read_entry(self, key: u64, costs: p_u64) -> status:
        """As supply(), for the page walker. It counts as no access and no miss."""
        line = key & self.line_mask
        first = self.set_of(line)
        way = self.find(first, line)
        if way >= 0:
            self.touch(way)
            if self.is_victim:
                self.drop(way)
            return 0
        self.bytes_in += self.line_size
        self.pass_entry(line, costs)
        if not self.is_victim:
            self.way = self.fill(first, line, False)
        self.judge(line)
        return 0

    def pass_entry(self, key: u64, costs: p_u64) -> status:
        if self.below is None:
            return self.dram.walk(key, costs)
        return self.below.read_entry(key, costs)

    def write_through(self, key: u64, size: u64, costs: p_u64) -> i64:
        self.bytes_out += size
        if self.below is None:
            self.dram.stream(key, costs)
            return LATENCY * self.memory_latency | MISSED
        return self.below.request(key, size, STORE, costs)

    def fill(self, first: u64, line: u64, dirty: cython.bint) -> i64:
        way = self.victim(first)
        if self.used[way]:
            self.evict(way)
        self.install(way, line)
        if rarely(dirty & self.through):
            self.write_back(line, self.line_size)
            dirty = False
        self.dirty[way] = dirty
        return way

    def evict(self, way: u64) -> status:
        line = self.tags[way]
        dirty: cython.bint = self.dirty[way]
        if self.shadow.watching:
            self.shadow.evicted(way)
        dirty |= self.recall_above(line)
        note_effect(self.effects, line, self.level, EVICTED | WAS_DIRTY * dirty)
        if self.below is not None and self.below.is_victim:
            self.bytes_out += self.line_size
            self.below.take_victim(line, dirty)
        elif dirty:
            self.write_back(line, self.line_size)
        return 0

    def write_back(self, line: u64, size: u64) -> status:
        """Sends dirty bytes to the first level below that has their line, which is not a use."""
        self.bytes_out += size
        if self.below is None:
            return self.dram.write_back(line)
        line &= self.below.line_mask
        way = self.below.find(self.below.set_of(line), line)
        if way < 0 or self.below.through:
            self.below.write_back(line, size)
        else:
            self.below.dirty[way] = True
        return 0

    def take_victim(self, line: u64, dirty: cython.bint) -> status:
        first = self.set_of(line)
        way = self.find(first, line)
        if way >= 0:  # another core had a copy
            dirty |= self.drop(way)
        self.fill(first, line, dirty)
        return 0

    def recall_above(self, line: u64) -> cython.bint:
        return self.inclusive and self.above is not None and self.above.recall(line, self.line_size)

    def recall(self, start: u64, size: u64) -> cython.bint:
        """Takes a range out of this cache, its siblings and all above. Was any of it dirty?"""
        dirty: cython.bint = False
        for part in range(size // self.line_size):
            line = start + part * self.line_size
            newer: cython.bint = self.above is not None and self.above.recall(line, self.line_size)
            way = self.find(self.set_of(line), line)
            if way >= 0:
                newer |= self.drop(way)
                note_effect(self.effects, line, self.level, EVICTED | WAS_DIRTY * newer)
            if newer:
                self.bytes_out += self.line_size
                dirty = True
        return dirty | (self.sibling is not None and self.sibling.recall(start, size))

    def drop(self, way: u64) -> cython.bint:
        """Empties a way, and says whether it was dirty."""
        dirty = self.dirty[way]
        self.shadow.evicted(way)
        self.clear(way)
        return dirty

    def bypass(self, key: u64, size: u64) -> status:
        """A non-temporal store goes to memory, and pushes any copy of its line ahead of it."""
        line = key & self.line_mask
        way = self.find(self.set_of(line), line)
        if way >= 0 and self.recall_above(line) | self.drop(way):
            self.write_back(line, self.line_size)
        self.bytes_out += size
        return 0 if self.below is None else self.below.bypass(key, size)


class GeneralCore(Core):
    def __init__(
        self,
        machine: description.Machine,
        number: int,
        cache: Cache,
        tlb: Tlb | None,
        clock: Buffer,
    ) -> None:
        super().__init__(machine, number, cache.dram, clock)
        self.cache: Cache = cache
        self.tlb: Tlb | None = tlb
        # Otherwise the front stays empty, and every access is a visit.
        self.has_front: cython.bint = (
            machine.caches[0].shared_by == 1
            and cache.count * cache.ways <= FRONT_WAYS
            and (tlb is None or tlb.count * tlb.ways <= FRONT_WAYS)
        )
        if self.has_front:
            cache.front = self.front
            cache.move_to(cython.address(self.front.lines))
            cache.shadow.follow(cache.tags, cache.used)
            if tlb is not None:
                tlb.move_to(cython.address(self.front.pages))
        self.units = [unit for each in self.caches() if (unit := cast(Cache, each).unit)]

    def caches(self) -> list[object]:
        caches: list[object] = []
        cache: Cache | None = self.cache
        while cache is not None:
            caches.append(cache)
            cache = cache.below
        return caches

    def resume(self, context: pointer[Context]) -> None:
        Core.resume(self, context)
        self.cache.resume(context)
        if self.tlb is not None:
            self.tlb.resume(context)

    def visit(
        self, key: u64, size: u64, kind: u64, row: u64, has_missed: cython.bint
    ) -> cython.bint:
        costs, totals = self.costs[0] + row, self.totals[0]
        page_way = self.translate(key, costs)
        reply = self.cache.serve(key, size, kind, costs)
        if self.has_front and self.cache.tags[self.cache.way] == key & self.cache.line_mask:
            leave_hint(self.front, key, self.cache.way, page_way)
        if rarely(self.cache.unit is not None):
            self.cache.follow_up(key, costs, reply & MISSED != 0)
        if kind == PREFETCH:
            self.totals[0] = totals
        elif reply & MISSED:
            delay = reply // LATENCY
            if not has_missed:
                self.missed += 1
                delay -= self.latencies[kind]  # every access is charged one hit in the end
            costs[DELAY] += delay
            self.totals.delay += delay
            self.totals.l1_misses += 1
        return reply & MISSED != 0

    def stream(self, key: u64, size: u64, row: u64) -> status:
        self.translate(key, self.costs[0] + row)
        self.cache.bypass(key, size)
        return self.dram.stream(key, self.costs[0] + row)

    def translate(self, key: u64, costs: p_u64) -> i64:
        """Even without a TLB, this is where the frames learn the page's size."""
        shift: u64 = REGION_SHIFT if is_huge(self.frames, key) else self.front.page_shift
        if self.tlb is None:
            return 0
        walks = self.totals.tlb_misses
        way = self.tlb.translate(key, shift, costs)
        if rarely(self.walker is not None) and self.totals.tlb_misses != walks:
            for index in range(self.walker.walk(key, shift)):
                self.cache.pass_entry(self.walker.entries[index], costs)
        if self.has_front:
            self.front.page_sizes[way] = cast(u64, 1) << shift
        return way

    def way_of(self, key: u64) -> i64:
        line = key & self.cache.line_mask
        return self.cache.find(self.cache.set_of(line), line) if self.has_front else -1

    def holds(self, start: u64, size: u64, levels: u64) -> cython.bint:
        return self.cache.holds(start, size, levels)

    def expel(self, start: u64, size: u64, levels: u64) -> u64:
        return self.cache.expel(start, size, levels)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def scramble(value: u64) -> u64:
    for _ in range(2):
        value = (value ^ value >> 29) * GOLDEN
    return value ^ value >> 32
