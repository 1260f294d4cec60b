# cython: infer_types=True
"""A faster engine for the commonest hierarchies. It gives the same counts as caches.py.

Where no level reaches back into the one above, misses need not be followed down one by one. They
wait in a queue, and each level serves a whole queue in one tight loop, with its sets already on
their way into the host's cache. Below the first level a set is a row of 32-bit lanes,
usually one host cache line, most recently used first, each with a frame's number and a dirty bit.
"""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.libc.string import memmove
from cython.cimports.whymiss.simulate.containers import mark, unmark
from cython.cimports.whymiss.simulate.dram import read_line
from cython.cimports.whymiss.simulate.frames import is_huge, physical
from cython.cimports.whymiss.simulate.front import (
    LINE,
    fetch,
    find_line,
    has_room,
    translate,
    victim,
)
from cython.cimports.whymiss.simulate.native import (
    ANY_PAGES,
    CALL,
    COLD,
    DELAY,
    FRONT_WAYS,
    LOAD,
    MISSES,
    MODIFY,
    PREFETCH,
    RETURN,
    SAMPLED,
    SAMPLED_CONFLICTS,
    STORE,
    STREAM,
    TICK,
    Context,
    Miss,
    Request,
    Totals,
    fold,
    i64,
    lowest_bit,
    matching_lanes,
    p_u32,
    p_u64,
    prefetch,
    push_front,
    rarely,
    shift_in,
    status,
    u32,
    u64,
)
from cython.cimports.whymiss.simulate.shadow import watches

from whymiss.machine import description
from whymiss.simulate.containers import Buffer, Sparse
from whymiss.simulate.core import Core
from whymiss.simulate.dram import Dram
from whymiss.simulate.shadow import Shadow

QUEUE = cython.declare(cython.const[u64], 128)
LANES = cython.declare(cython.const[u64], 16)
FRAME = cython.declare(cython.const[u64], 4096)
VALID = cython.declare(cython.const[u64], 0x8000_0000)  # a lane is VALID | frame x 2 | DIRTY
DIRTY = cython.declare(cython.const[u64], 1)
# Requests besides the kinds of access.
WRITE_BACK = cython.declare(cython.const[u64], 8)
CLEAN_VICTIM = cython.declare(cython.const[u64], 9)
DIRTY_VICTIM = cython.declare(cython.const[u64], 10)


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
        and all(each.ways <= 2 * LANES and each.sets * LINE % FRAME == 0 for each in caches[1:])
        and all(each.ways <= 2 * LANES and is_power(each.entries // each.ways) for each in tlbs[1:])
    )


def fits_front(sets: int, ways: int) -> bool:
    return ways > 1 and is_power(sets) and sets * ways <= FRONT_WAYS


def is_power(number: int) -> bool:
    return number.bit_count() == 1


def lanes_for(ways: int) -> int:
    return LANES if ways <= LANES else 2 * LANES


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def lane_of(address: u64) -> u32:
    return VALID | address // FRAME * 2


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def address_of(lane: u64, neighbour: u64) -> u64:
    """`neighbour` is any address of the same set."""
    return (lane ^ VALID) // 2 * FRAME + neighbour % FRAME


class Stage:
    """One instance of a cache level. The first has no lanes: its core holds its lines."""

    def __init__(
        self, level: int, machine: description.Machine, below: Stage | None, column: int, dram: Dram
    ) -> None:
        spec = machine.caches[level - 1]
        self.level: u64 = level
        self.dram: Dram = dram
        self.column: u64 = column
        self.sets: u64 = spec.sets
        self.set_mask: u64 = spec.sets - 1 if is_power(spec.sets) else -1
        self.ways: u64 = spec.ways
        self.in_use: u64 = (cast(u64, 1) << self.ways) - 1 if level > 1 else 0
        self.stride: u64 = lanes_for(spec.ways)
        self.memory: Buffer = Buffer(spec.sets * self.stride * sizeof(u32) if level > 1 else 0)
        self.memory.use_huge_pages()
        self.lanes: p_u32 = cast(p_u32, self.memory.data)
        # Each level may add a write-back to each request that it passes on.
        self.output_memory: Buffer = Buffer((level + 1) * QUEUE * sizeof(Request))
        self.output: pointer[Request] = cast(pointer[Request], self.output_memory.data)

        self.shadow: Shadow = Shadow(spec.sets * spec.ways, LINE)
        self.clock: u64 = 0
        self.seen: cython.p_void
        self.requests: p_u64
        self.bytes_in: u64 = 0
        self.bytes_out: u64 = 0

        # What a miss adds to the time of each kind of access.
        latency = store_latency = machine.memory.latency
        for lower in machine.caches[level : level + 1]:
            latency, store_latency = lower.latency, lower.store_latency
        self.delays: p_u64
        self.delays[LOAD] = self.delays[MODIFY] = self.delays[RETURN] = latency - spec.latency
        self.delays[STORE] = self.delays[CALL] = store_latency - spec.store_latency

        self.is_victim: cython.bint = spec.inclusion == "victim"
        feeds_victim = below is not None and below.is_victim
        self.passed_down: u64 = VALID if feeds_victim else DIRTY  # evicted lanes with this bit
        self.eviction: u64 = CLEAN_VICTIM if feeds_victim else WRITE_BACK - 1  # plus 1 if dirty
        self.lent: Sparse = Sparse(sizeof(u64))

        # A stage that alone feeds the next has had the same requests, so it is cold when that is.
        self.below: Stage | None = below
        self.above: Stage | None = None
        self.feeds_alone: cython.bint = below is not None and below.above is None
        if below is not None:
            if below.above is None:
                below.above = self
            below.above.feeds_alone = self.feeds_alone

    @property
    def loads(self) -> int:
        return self.requests[LOAD] + self.requests[MODIFY] + self.requests[RETURN]

    @property
    def stores(self) -> int:
        return self.requests[STORE] + self.requests[CALL]

    def resume(self, context: pointer[Context]) -> None:
        self.seen = context.seen[self.level - 1]
        if self.below is not None:
            self.below.resume(context)

    def serve(
        self,
        request: pointer[Request],
        end: pointer[Request],
        costs: p_u64,
        totals: pointer[Totals],
    ) -> status:
        output, last, in_use = self.output, self.ways - 1, self.in_use
        while request != end:
            lanes: p_u32 = request.lanes
            lane: u32 = lane_of(request.address)
            matches = matching_lanes(lanes, lane, in_use)
            if request.kind == WRITE_BACK:
                if matches:
                    lanes[lowest_bit(matches)] |= DIRTY
                else:
                    output = self.write_back(request.address, output)
            elif rarely(request.kind == STREAM):
                if matches and self.remove(lanes, lowest_bit(matches)):
                    output = self.write_back(request.address, output)
                output = self.stream(request, output)
            elif matches:
                self.hit(request)
                if matches != 1:
                    shift_in(lanes, lanes[lowest_bit(matches)], lowest_bit(matches))
            else:
                evicted: u64 = lanes[last]
                push_front(lanes, lane, last)
                output = self.miss(request, output, costs, totals)
                if evicted & self.passed_down:
                    address = address_of(evicted, request.address)
                    output = self.send_down(address, self.eviction + evicted % 2, output)
            request += 1
        return self.pass_on(output, costs, totals)

    def serve_as_victim(
        self,
        request: pointer[Request],
        end: pointer[Request],
        source: Stage,
        costs: p_u64,
        totals: pointer[Totals],
    ) -> status:
        """The source has moved on, so a dirty line that goes up is only noted as lent."""
        while request != end:
            lanes: p_u32 = request.lanes
            lane: u32 = lane_of(request.address)
            matches = matching_lanes(lanes, lane, self.in_use)
            kind, line = request.kind, request.address // LINE
            if kind in (CLEAN_VICTIM, DIRTY_VICTIM):
                lane |= unmark(source.lent, line) | (kind == DIRTY_VICTIM)
                if matches:  # another core had a copy
                    lane |= self.remove(lanes, lowest_bit(matches))
                if lanes[self.ways - 1] & DIRTY:
                    self.write_out(address_of(lanes[self.ways - 1], request.address))
                push_front(lanes, lane, self.ways - 1)
            elif rarely(kind in (WRITE_BACK, STREAM)):
                lent: cython.bint = unmark(source.lent, line) and kind == STREAM
                source.bytes_out += LINE * lent
                if matches:
                    lanes[lowest_bit(matches)] |= lent | (kind == WRITE_BACK)
                elif lent or kind == WRITE_BACK:
                    self.write_out(request.address)
                if kind == STREAM:
                    self.bytes_out += request.detail
                    if matches and self.remove(lanes, lowest_bit(matches)):
                        self.write_out(request.address)
            elif matches:
                self.hit(request)
                if self.remove(lanes, lowest_bit(matches)):
                    mark(source.lent, line)
            else:
                self.miss(request, self.output, costs, totals)
            request += 1
        return 0

    def set_of(self, address: u64) -> p_u32:
        index = address // LINE & self.set_mask
        if rarely(index >= self.sets):
            index %= self.sets
        return self.lanes + index * self.stride

    def holds(self, address: u64, levels: u64) -> cython.bint:
        if self.level > levels:
            return False
        if matching_lanes(self.set_of(address), lane_of(address), self.in_use):
            return True
        return self.below is not None and self.below.holds(address, levels)

    def expel(self, address: u64, levels: u64) -> u64:
        if self.level > levels:
            return 0
        held: u64 = 0 if self.below is None else 2 * self.below.expel(address, levels)
        lanes = self.set_of(address)
        matches = matching_lanes(lanes, lane_of(address), self.in_use)
        if matches:
            self.remove(lanes, lowest_bit(matches))
            unmark(self.lent, address // LINE)
        return held | (matches != 0)

    def write_out(self, address: u64) -> status:
        """Counts a line that goes down from here."""
        self.bytes_out += LINE
        if self.below is None and self.dram.has_nodes:
            self.dram.write_back(self.dram.frames.key_of(address))
        return 0

    def remove(self, lanes: p_u32, way: u64) -> cython.bint:
        """Says whether the line was dirty."""
        dirty = lanes[way] & DIRTY
        memmove(lanes + way, lanes + way + 1, (self.ways - 1 - way) * sizeof(u32))
        lanes[self.ways - 1] = 0
        return dirty

    def hit(self, request: pointer[Request]) -> None:
        self.requests[request.kind] += 1
        if rarely(watches(self.shadow, request.key)):
            self.clock += 1
            self.shadow.touch(request.key, 0, self.clock)

    def miss(
        self,
        request: pointer[Request],
        output: pointer[Request],
        costs: p_u64,
        totals: pointer[Totals],
    ) -> pointer[Request]:
        self.requests[request.kind] += 1
        if rarely(watches(self.shadow, request.key)):
            self.clock += 1
            self.sample(request, self.shadow.judge(request.key, 0, self.clock), costs)
        self.shadow.countdown -= 1
        if rarely(not self.shadow.countdown):
            self.shadow.toggle()
        self.charge(request, costs, totals)
        if self.below is None:
            return output
        output[0] = request[0]
        return self.forward(output)

    def sample(self, request: pointer[Request], verdict: cython.int, costs: p_u64) -> None:
        if verdict >= 0:
            costs[request.row + self.column + SAMPLED] += 1
            costs[request.row + self.column + SAMPLED_CONFLICTS] += verdict
            request.detail |= 1 << self.level

    def charge(self, request: pointer[Request], costs: p_u64, totals: pointer[Totals]) -> status:
        row, delay = costs + request.row, self.delays[request.kind]
        row[self.column + MISSES] += 1
        row[DELAY] += delay
        totals.delay += delay
        self.bytes_in += LINE
        if not self.feeds_alone:
            if rarely(mark(cast(Sparse, self.seen), request.key // LINE)):
                self.note_cold(request, row)
            if self.below is None:
                totals.llc_misses += request.kind != PREFETCH
                if read_line(self.dram, request.key, row) and request.kind != PREFETCH:
                    row[DELAY] += self.dram.remote_delay
                    totals.delay += self.dram.remote_delay
        return 0

    def note_cold(self, request: pointer[Request], row: p_u64) -> status:
        row[self.column + COLD] += 1
        row[self.column + SAMPLED] -= request.detail >> self.level & 1  # it was no repeat
        if self.above is not None and self.above.feeds_alone:
            mark(cast(Sparse, self.above.seen), request.key // LINE)
            self.above.note_cold(request, row)
        return 0

    def write_back(self, address: u64, output: pointer[Request]) -> pointer[Request]:
        return self.send_down(address, WRITE_BACK, output)

    def send_down(self, address: u64, kind: u64, output: pointer[Request]) -> pointer[Request]:
        self.write_out(address)
        output.address, output.kind = address, kind
        return self.forward(output)

    def stream(self, request: pointer[Request], output: pointer[Request]) -> pointer[Request]:
        self.bytes_out += request.detail
        output[0] = request[0]
        return self.forward(output)

    def forward(self, output: pointer[Request]) -> pointer[Request]:
        """Adds the request that was written at the end of the output."""
        if self.below is None:
            return output
        output.lanes = self.below.set_of(output.address)
        prefetch(output.lanes)
        return output + 1

    def pass_on(self, end: pointer[Request], costs: p_u64, totals: pointer[Totals]) -> status:
        if self.below is None or end == self.output:
            return 0
        if self.below.is_victim:
            return self.below.serve_as_victim(self.output, end, self, costs, totals)
        return self.below.serve(self.output, end, costs, totals)


class PageStage:
    """A TLB level. The first has no lanes: its core holds its pages."""

    def __init__(
        self, level: int, machine: description.Machine, below: PageStage | None, column: int
    ) -> None:
        spec = machine.tlbs[level - 1]
        self.below: PageStage | None = below
        self.column: u64 = column
        self.miss_latency: u64 = spec.miss_latency
        self.ways: u64 = spec.ways
        self.set_mask: u64 = spec.entries // spec.ways - 1
        self.stride: u64 = lanes_for(spec.ways)
        self.memory: Buffer = Buffer((self.set_mask + 1) * self.stride * sizeof(u32))

    def serve(
        self, misses: pointer[Miss], end: pointer[Miss], costs: p_u64, totals: pointer[Totals]
    ) -> None:
        in_use = (cast(u64, 1) << self.ways) - 1
        miss = output = misses
        while miss != end:
            lanes: p_u32 = cast(p_u32, self.memory.data)
            lanes += (miss.key >> miss.kind & self.set_mask) * self.stride
            lane: u32 = lane_of(fold(miss.key))
            matches = matching_lanes(lanes, lane, in_use)
            if not matches:
                push_front(lanes, lane, self.ways - 1)
                output.key, output.row, output.kind = miss.key, miss.row, miss.kind
                output += 1
            elif matches != 1:
                shift_in(lanes, lane, lowest_bit(matches))
            miss += 1
        self.charge(misses, output, costs, totals)

    def charge(
        self, misses: pointer[Miss], end: pointer[Miss], costs: p_u64, totals: pointer[Totals]
    ) -> None:
        counted: u64 = 0
        for index in range(end - misses):
            row = costs + misses[index].row
            row[self.column] += 1
            row[DELAY] += self.miss_latency
            counted += row != costs  # row 0 is for prefetches
        totals.delay += counted * self.miss_latency
        if self.below is None:
            totals.tlb_misses += counted
        else:
            self.below.serve(misses, end, costs, totals)


class ExpressCore(Core):
    def __init__(
        self,
        machine: description.Machine,
        number: int,
        stage: Stage,
        page_stage: PageStage,
        clock: Buffer,
    ) -> None:
        super().__init__(machine, number, stage.dram, clock)
        cache, tlb = machine.caches[0], machine.tlbs[0]
        lines, pages = cython.address(self.front.lines), cython.address(self.front.pages)
        lines.per_set, lines.set_mask = cache.ways, cache.sets - 1
        pages.per_set, pages.set_mask = tlb.ways, tlb.entries // tlb.ways - 1
        self.stage: Stage = stage
        self.page_stage: PageStage = page_stage
        stage.shadow.follow(lines.tags, lines.used)

        self.queue_memory: Buffer = Buffer(2 * QUEUE * sizeof(Miss))
        self.front.misses = cast(pointer[Miss], self.queue_memory.data)
        self.front.page_misses = self.front.misses + QUEUE
        self.front.page_miss_limit = self.front.page_misses + QUEUE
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

    def visit(
        self, key: u64, size: u64, kind: u64, row: u64, has_missed: cython.bint
    ) -> cython.bint:
        front, line = self.front, key // LINE * LINE
        if not has_room(front) and find_line(front, line) < 0:
            self.prepare_miss()
            self.stage.shadow.evicted(victim(front, line))
        elif front.page_miss == front.page_miss_limit:
            self.drain()

        self.clock[0] += TICK
        is_huge(self.frames, key)  # puts the answer where the front looks for it
        miss = front.miss
        way = fetch(front, key, kind, row, self.clock[0], ANY_PAGES)
        front.lines.dirty[way] |= kind == STORE
        if front.miss == miss:
            return False
        if watches(self.stage.shadow, line):
            miss.detail = 1 + self.stage.shadow.judge(line, way, self.clock[0])
        if has_missed:  # the access's one hit was already taken back for its first miss
            self.costs[0][row + DELAY] += self.latencies[kind]
            self.totals.delay += self.latencies[kind]
            self.missed -= 1
        return True

    def stream(self, key: u64, size: u64, row: u64) -> status:
        front = self.front
        self.prepare_miss()
        self.clock[0] += TICK
        is_huge(self.frames, key)
        translate(front, key, row, self.clock[0], ANY_PAGES)
        miss = front.miss
        front.miss += 1
        miss.key, miss.kind, miss.detail, miss.written = key // LINE * LINE, STREAM, size, 0
        way = find_line(front, miss.key)
        if way >= 0:
            miss.written = miss.key * front.lines.dirty[way]
            self.drop(way)
        return self.dram.stream(key, self.costs[0] + row)

    def drop(self, way: u64) -> None:
        lines = cython.address(self.front.lines)
        self.stage.shadow.evicted(way)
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
        if way >= 0:
            self.drop(way)
        if self.stage.below is None:
            return way >= 0
        return 2 * self.stage.below.expel(physical(self.frames, start), levels) | (way >= 0)

    def prepare_miss(self) -> status:
        """The shadow is toggled only here, so that it does not matter when queues are drained."""
        if self.front.miss == self.full or self.front.page_miss == self.front.page_miss_limit:
            self.drain()
            if not self.stage.shadow.countdown:
                self.stage.shadow.toggle()
                self.make_room()
        return 0

    def drain(self) -> status:
        front = self.front
        if front.page_miss != front.page_misses:
            self.page_stage.charge(front.page_misses, front.page_miss, self.costs[0], self.totals)
        if front.miss != front.misses:
            self.send_misses(front.miss)
            self.stage.shadow.countdown -= front.miss - front.misses
        self.make_room()
        return 0

    def send_misses(self, end: pointer[Miss]) -> status:
        costs, totals, output = self.costs[0], self.totals, self.stage.output
        missed: u64 = 0
        miss = self.front.misses
        while miss != end:
            if rarely(miss.kind == STREAM):
                address = physical(self.frames, miss.key)
                if miss.written:
                    output = self.stage.write_back(address, output)
                output.address, output.kind, output.detail = address, STREAM, miss.detail
                output = self.stage.stream(output, output)
            else:
                output.key, output.address = miss.key, physical(self.frames, miss.key)
                output.row, output.kind, output.detail = miss.row, miss.kind, 0
                if rarely(miss.detail):
                    self.stage.sample(output, miss.detail - 1, costs)
                missed += miss.kind != PREFETCH
                self.stage.charge(output, costs, totals)
                output = self.stage.forward(output)
                if miss.written:
                    output = self.stage.write_back(physical(self.frames, miss.written), output)
            miss += 1
        self.missed += missed
        totals.l1_misses += missed
        return self.stage.pass_on(output, costs, totals)

    def make_room(self) -> None:
        """The hot loop gets no room while the shadow watches, so that misses come to visit()."""
        front = self.front
        front.miss, front.page_miss = front.misses, front.page_misses
        self.full: pointer[Miss] = front.misses + min(QUEUE, self.stage.shadow.countdown)
        front.miss_limit = front.misses if self.stage.shadow.watching else self.full
