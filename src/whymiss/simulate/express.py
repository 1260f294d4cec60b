# cython: infer_types=True
"""A faster engine for the commonest hierarchies. It gives the same counts as caches.py.

Where no level reaches back into the one above, misses need not be followed down one by one. The
core's front, which is its first cache and TLB, gathers them in batches for its back to serve.
"""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer
from cython.cimports.whymiss.simulate.back import SECOND_MISS, Batch, report
from cython.cimports.whymiss.simulate.frames import physical
from cython.cimports.whymiss.simulate.front import (
    LINE,
    fetch,
    find_in,
    find_line,
    first_way,
    has_room,
    known_shift,
    leave_hint,
    replace,
    translate,
    victim,
)
from cython.cimports.whymiss.simulate.lanes import BLOCK, FRAME
from cython.cimports.whymiss.simulate.marks import place_of
from cython.cimports.whymiss.simulate.native import (
    ANY_PAGES,
    FRONT_WAYS,
    STORE,
    STREAM,
    TICK,
    Context,
    Miss,
    i64,
    rarely,
    status,
    u64,
)
from cython.cimports.whymiss.simulate.prefetch.unit import admits, train
from cython.cimports.whymiss.simulate.shadow import watches
from cython.cimports.whymiss.simulate.stage import BATCH, FIRST_USE, WISH

from whymiss.machine import description
from whymiss.simulate.back import Back
from whymiss.simulate.containers import Buffer
from whymiss.simulate.core import Core
from whymiss.simulate.directory import Directory
from whymiss.simulate.page_stage import PageStage
from whymiss.simulate.prefetch.unit import Unit
from whymiss.simulate.relay import Relay
from whymiss.simulate.results import cost_names
from whymiss.simulate.shadow import Shadow
from whymiss.simulate.stage import Stage


def suits_express(machine: description.Machine) -> bool:
    caches, tlbs = machine.caches, machine.tlbs
    first = caches[0]
    return (
        all((each.replacement, each.write, each.line) == ("lru", "back", LINE) for each in caches)
        and all(
            each.inclusion == "non-inclusive"
            or (each.inclusion == "victim" and 2 < n == len(caches))
            for n, each in enumerate(caches[1:], 2)
        )
        and machine.page_size >= FRAME
        # The front indexes by the low bits of the virtual address.
        and first.shared_by == 1
        and fits_front(first.sets, first.ways)
        and (first.sets * LINE <= machine.page_size or machine.memory.frames == "identity")
        and len(tlbs) > 0
        and fits_front(tlbs[0].entries // tlbs[0].ways, tlbs[0].ways)
        # A lane holds a frame's number, so its set must tell which line of the frame it is.
        and all(each.ways <= 2 * BLOCK and each.sets * LINE % FRAME == 0 for each in caches[1:])
        and all(each.ways <= 2 * BLOCK and is_power(each.entries // each.ways) for each in tlbs[1:])
        and all(suits_prefetcher(machine, each.level) for each in machine.prefetchers)
    )


def suits_prefetcher(machine: description.Machine, level: int) -> bool:
    cache = machine.caches[level - 1]
    if level > 1:
        return cache.inclusion != "victim"
    # Each line of a page has its own set, so a prefetch cannot evict the line that led to it.
    return len(machine.caches) > 1 and cache.sets * LINE >= machine.page_size


def fits_front(sets: int, ways: int) -> bool:
    return ways > 1 and is_power(sets) and sets * ways <= FRONT_WAYS


def is_power(number: int) -> bool:
    return number.bit_count() == 1


class ExpressCore(Core):
    def __init__(
        self,
        machine: description.Machine,
        number: int,
        stage: Stage,
        page_stage: PageStage,
        relay: Relay,
        clock: Buffer,
    ) -> None:
        super().__init__(machine, number, stage.dram, clock)
        cache, tlb = machine.caches[0], machine.tlbs[0]
        lines, pages = cython.address(self.front.lines), cython.address(self.front.pages)
        lines.per_set, lines.set_mask = cache.ways, cache.sets - 1
        pages.per_set, pages.set_mask = tlb.ways, tlb.entries // tlb.ways - 1
        self.stage: Stage = stage
        self.shadow: Shadow = stage.shadow
        self.shadow.follow(lines.tags, lines.used)
        self.unit: Unit | None = stage.unit
        self.units = [unit for each in self.caches() if (unit := cast(Stage, each).unit)]
        if stage.unit is not None:
            self.front.train, self.front.core = train_front, cast(cython.p_void, self)
        # A row's number is among its costs too, but the back writes to those.
        self.per_column: u64 = (1 << 32) // len(cost_names(machine)) + 1

        self.back: Back = Back(stage, page_stage, self.walker)
        self.back.latencies = self.latencies
        self.relay: Relay = relay
        self.batch: pointer[Batch] = cast(pointer[Batch], relay.batch)
        self.may_run_ahead: cython.bint = False  # of the back
        self.front.page_misses = self.batch.page_misses
        self.front.page_miss_limit = self.front.page_misses + BATCH
        self.make_room()

    def caches(self) -> list[object]:
        stages: list[object] = []
        stage: Stage | None = self.stage
        while stage is not None:
            stages.append(stage)
            stage = stage.below
        return stages

    def resume(self, context: pointer[Context]) -> None:
        Core.resume(self, context)
        self.stage.resume(context)
        # The back must not write what the front reads: pages, frames or the directory.
        places_pages: cython.bint = self.dram.is_attentive or self.frames.colouring is not None
        is_shared = cast(Directory, context.directory).is_active
        self.may_run_ahead = not (places_pages or (is_shared and self.has_prefetchers))
        self.marks, self.batch.marks.count = NULL, 0  # any left over precede no miss
        if self.may_run_ahead and self.walker is None:
            self.marks = cython.address(self.batch.marks)
            self.marks.front, self.marks.origin = self.front, place_of(self.front)

    def visit(
        self, key: u64, size: u64, kind: u64, row: u64, has_missed: cython.bint
    ) -> cython.bint:
        front, line = self.front, key // LINE * LINE
        self.learn_page_size(key)
        if not has_room(front):
            way = find_line(front, line)
            if way < 0 or front.unused[way]:
                self.prepare_miss()
            elif front.page_miss == front.page_miss_limit:
                self.submit()
            if way < 0:
                self.shadow.evicted(victim(front, line, front.lines.per_set))

        self.clock[0] += TICK
        miss = front.miss
        way = fetch(front, key, kind, row, self.clock[0], ANY_PAGES)
        front.lines.dirty[way] |= kind == STORE
        if front.miss == miss or miss.kind == FIRST_USE:
            return False
        if self.unit is None:  # or follow_up() has done it, ahead of the prefetches
            self.judge(miss, way)
        miss.detail |= SECOND_MISS * has_missed
        return True

    def learn_page_size(self, key: u64) -> status:
        """Puts it where the front looks for it. The back looks there too, for earlier misses."""
        if rarely(not known_shift(self.front, key)):
            if not self.frames.has_huge and self.frames.memory.is_huge(key):
                self.drain()  # with the first huge page, lines of unmapped pages may change frames
            self.relay.wait()
            self.frames.learn(key)
        return 0

    def judge(self, miss: pointer[Miss], way: u64) -> None:
        if rarely(watches(self.shadow, miss.key)):
            miss.detail = 1 + self.shadow.judge(miss.key, way, self.front.lines.used[way])

    def follow_up(self, key: u64, way: u64, row: u64, missed: cython.bint) -> status:
        """Lets the first cache's prefetchers act on a miss, or on a line's first use."""
        front = self.front
        front.unused[way] = False
        if missed:
            self.judge(cython.address(front.miss[-1]), way)
        else:
            miss = front.miss
            miss.key, miss.row, miss.kind = key // LINE * LINE, row, FIRST_USE
            front.miss += 1
        # Before the access, so that the order is the same if a MODIFY's halves are run apart.
        stamp: u64 = front.lines.used[way] - TICK // 2
        line: u64 = 0
        for index in range(train(cast(Unit, self.unit), key, row * self.per_column >> 32, missed)):
            if cast(Unit, self.unit).wishes.lines[index] == line:  # two prefetchers often agree
                continue
            line = cast(Unit, self.unit).wishes.lines[index]
            if front.lines.per_set == 8:
                self.fetch_ahead(line, row, stamp, 8)
            elif front.lines.per_set == 12:
                self.fetch_ahead(line, row, stamp, 12)
            else:
                self.fetch_ahead(line, row, stamp, front.lines.per_set)
        return 0

    def fetch_ahead(self, line: u64, row: u64, stamp: u64, ways: u64) -> status:
        front = self.front
        if find_in(cython.address(front.lines), first_way(front, line, ways), ways, line) >= 0:
            return 0
        if not admits(cast(Unit, self.unit), line):
            return 0
        if rarely(self.shadow.watching):
            self.shadow.evicted(victim(front, line, ways))
        way = replace(front, line, WISH, row, ways)
        front.lines.used[way], front.unused[way] = stamp, True
        leave_hint(front, line, way, FRONT_WAYS)  # no page, so that its first use is noticed
        self.judge(cython.address(front.miss[-1]), way)
        return 0

    def stream(self, key: u64, size: u64, row: u64) -> status:
        front = self.front
        self.learn_page_size(key)
        self.prepare_miss()
        self.clock[0] += TICK
        translate(front, key, row, self.clock[0], ANY_PAGES)
        miss = front.miss
        front.miss += 1
        miss.key, miss.kind, miss.detail, miss.written = key // LINE * LINE, STREAM, size, 0
        way = find_line(front, miss.key)
        if way >= 0:
            miss.written = miss.key * front.lines.dirty[way]
            self.drop(way)
        if rarely(self.dram.bus is not None) and not key % LINE:
            self.drain()  # so that it takes its turn on the bus
        return self.dram.stream(key, self.costs[0] + row)

    def drop(self, way: u64) -> None:
        lines = cython.address(self.front.lines)
        self.shadow.evicted(way)
        lines.tags[way] = lines.used[way] = 0
        lines.dirty[way] = False

    def way_of(self, key: u64) -> i64:
        return find_line(self.front, key // LINE * LINE)

    def holds(self, start: u64, size: u64, levels: u64) -> cython.bint:
        if find_line(self.front, start) >= 0:
            return True
        if self.stage.below is None:
            return False
        return self.stage.below.holds(physical(self.frames, start), levels)

    def expel(self, start: u64, size: u64, levels: u64) -> u64:
        way = find_line(self.front, start)
        held: u64 = way >= 0 and not self.front.unused[way]
        if way >= 0:
            self.drop(way)
        if self.stage.below is None:
            return held
        return 2 * self.stage.below.expel(start, physical(self.frames, start), levels) | held

    def prepare_miss(self) -> status:
        """The shadow is toggled only here, so that it does not matter when queues are drained."""
        if self.front.miss >= self.full or self.front.page_miss == self.front.page_miss_limit:
            self.submit()
            if not self.shadow.countdown:
                self.shadow.toggle()
                self.set_limit()
        return 0

    def submit(self) -> status:
        if not self.may_run_ahead:
            return self.drain()
        self.close_batch()
        self.relay.submit(self.back)
        self.make_room()
        self.front.misses = NULL  # so that the queue does not look empty
        return 0

    def drain(self) -> status:
        front = self.front
        if front.miss == front.misses and front.page_miss == front.page_misses:
            return 0
        self.close_batch()
        self.relay.finish(self.back)
        self.missed += report(self.back, self.totals)
        self.make_room()
        return 0

    def close_batch(self) -> None:
        front, batch = self.front, self.batch
        batch.count = front.miss - cast(pointer[Miss], batch.misses)
        batch.page_count, batch.costs = front.page_miss - front.page_misses, self.costs[0]
        self.shadow.countdown -= min(batch.count, self.shadow.countdown)

    def make_room(self) -> None:
        front = self.front
        front.miss = front.misses = self.batch.misses
        front.page_miss = front.page_misses
        self.batch.marks.count = 0
        self.set_limit()

    def set_limit(self) -> None:
        """The hot loop gets no room while the shadow watches, so that misses come to visit()."""
        self.full: pointer[Miss] = self.front.miss + min(cast(u64, BATCH), self.shadow.countdown)
        self.front.miss_limit = self.front.miss if self.shadow.watching else self.full


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def train_front(
    core: cython.p_void, key: u64, way: u64, row: u64, missed: cython.bint
) -> cython.void:
    """It cannot fail: the directory's cells for the page were made for the access itself."""
    cast(ExpressCore, core).follow_up(key, way, row, missed)
