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
from cython.cimports.whymiss.simulate.containers import mark, peek, unmark
from cython.cimports.whymiss.simulate.dram import read_line
from cython.cimports.whymiss.simulate.frames import is_huge, physical
from cython.cimports.whymiss.simulate.front import (
    LINE,
    drop_hint,
    fetch,
    find_line,
    has_room,
    replace,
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
from cython.cimports.whymiss.simulate.prefetch.policy import MOST_WISHES
from cython.cimports.whymiss.simulate.prefetch.unit import (
    PREFETCHED,
    USEFUL,
    admits,
    is_unused,
    note_miss,
    note_prefetch,
    note_use,
    train,
    word_of,
)
from cython.cimports.whymiss.simulate.shadow import watches
from cython.cimports.whymiss.simulate.walker import MOST_LEVELS

from whymiss.machine import description
from whymiss.simulate.containers import Buffer, Sparse
from whymiss.simulate.core import Core
from whymiss.simulate.dram import Dram
from whymiss.simulate.prefetch.unit import Unit, unit_for
from whymiss.simulate.shadow import Shadow

QUEUE = cython.declare(cython.const[u64], 128)
LANES = cython.declare(cython.const[u64], 16)
FRAME = cython.declare(cython.const[u64], 4096)
VALID = cython.declare(cython.const[u64], 0x8000_0000)  # a lane is VALID | frame x 2 | DIRTY
DIRTY = cython.declare(cython.const[u64], 1)
# Requests besides the kinds of access.
ENTRY = cython.declare(cython.const[u64], 7)  # of a page table, for the walker
WRITE_BACK = cython.declare(cython.const[u64], 8)
CLEAN_VICTIM = cython.declare(cython.const[u64], 9)
DIRTY_VICTIM = cython.declare(cython.const[u64], 10)
WISH = cython.declare(cython.const[u64], 11)  # a hardware prefetch
FIRST_USE = cython.declare(cython.const[u64], 12)  # of a prefetched line; plus the levels missed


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
        requests: u64 = (level + 1) * QUEUE * (1 if dram.bus is None else 1 + MOST_LEVELS)
        self.output_memory: Buffer = Buffer((requests + 2 * (MOST_WISHES + 1)) * sizeof(Request))
        self.output: pointer[Request] = cast(pointer[Request], self.output_memory.data)
        self.output_limit: pointer[Request] = self.output + requests  # leaves room for one more
        self.unit: Unit | None = unit_for(level, machine, dram)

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
        output = self.output
        while request != end:
            output = self.serve_one(request, output, costs, totals, False)
            request += 1
        return self.pass_on(output, costs, totals)

    def serve_with_prefetches(
        self,
        request: pointer[Request],
        end: pointer[Request],
        costs: p_u64,
        totals: pointer[Totals],
    ) -> status:
        self.expect(request, end)
        output = self.output
        while request != end:
            if request.kind >= FIRST_USE:
                output = self.first_use(request, output, costs)
            else:
                output = self.serve_one(request, output, costs, totals, True)
            if rarely(output > self.output_limit):
                self.pass_on(output, costs, totals)
                output = self.output
            request += 1
        return self.pass_on(output, costs, totals)

    def expect(self, request: pointer[Request], end: pointer[Request]) -> status:
        """Scattered demands would each wait for the host's memory to give their lines' bits."""
        while request != end:
            if request.kind < STREAM:
                prefetch(word_of(cast(Unit, self.unit), request.key))
                if not self.feeds_alone:
                    prefetch(peek(cast(Sparse, self.seen), request.key // LINE // 64))
            request += 1
        return 0

    def serve_one(
        self,
        request: pointer[Request],
        output: pointer[Request],
        costs: p_u64,
        totals: pointer[Totals],
        has_unit: cython.bint,
    ) -> pointer[Request]:
        lanes: p_u32 = request.lanes
        lane: u32 = lane_of(request.address)
        matches = matching_lanes(lanes, lane, self.in_use)
        is_wish: cython.bint = has_unit and request.kind == WISH
        if request.kind == WRITE_BACK:
            if not matches:
                return self.write_back(request.address, output)
            lanes[lowest_bit(matches)] |= DIRTY
        elif rarely(request.kind == STREAM):
            if matches and self.remove(lanes, lowest_bit(matches)):
                output = self.write_back(request.address, output)
            output = self.stream(request, output)
        elif matches:
            self.hit(request)
            if matches != 1:
                shift_in(lanes, lanes[lowest_bit(matches)], lowest_bit(matches))
            if has_unit and not is_wish:
                output = self.first_use(request, output, costs)
        else:
            evicted: u64 = lanes[self.ways - 1]
            push_front(lanes, lane, self.ways - 1)
            if is_wish:
                return self.displace(evicted, request.address, self.bring(request, output, costs))
            if rarely(request.kind == ENTRY):
                output = self.fetch_entry(request, output, costs)
                return self.displace(evicted, request.address, output)
            output = self.miss(request, output, costs, totals)
            output = self.displace(evicted, request.address, output)
            if has_unit:
                note_miss(cast(Unit, self.unit), request.key)
                output = self.fetch_ahead(request, True, output, costs)
        return output

    def serve_as_victim(
        self,
        request: pointer[Request],
        end: pointer[Request],
        source: Stage,
        costs: p_u64,
        totals: pointer[Totals],
    ) -> status:
        """The source has moved on, so a dirty line that goes up is only noted as lent."""
        if self.unit is not None:
            self.expect(request, end)
        while request != end:
            kind, line = request.kind, request.address // LINE
            if kind >= FIRST_USE:
                self.first_use(request, self.output, costs)
                request += 1
                continue
            lanes: p_u32 = request.lanes
            lane: u32 = lane_of(request.address)
            matches = matching_lanes(lanes, lane, self.in_use)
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
                if self.unit is not None and kind != WISH:
                    self.first_use(request, self.output, costs)
            elif kind == WISH:
                self.bring(request, self.output, costs)
            elif rarely(kind == ENTRY):
                self.fetch_entry(request, self.output, costs)
            else:
                self.miss(request, self.output, costs, totals)
                if self.unit is not None:
                    note_miss(self.unit, request.key)
            request += 1
        return 0

    def displace(self, lane: u64, neighbour: u64, output: pointer[Request]) -> pointer[Request]:
        """Disposes of a lane that was evicted from that address's set."""
        if not lane & self.passed_down:
            return output
        return self.send_down(address_of(lane, neighbour), self.eviction + lane % 2, output)

    def first_use(
        self, request: pointer[Request], output: pointer[Request], costs: p_u64
    ) -> pointer[Request]:
        """Hears that the line was demanded, here or above, and acts if it was prefetched."""
        if not note_use(cast(Unit, self.unit), request.key, costs + request.row):
            return output
        if request.kind < FIRST_USE:
            request.kind = FIRST_USE + self.level - 1
        output = self.pass_use(request, output, costs + request.row)
        return self.fetch_ahead(request, False, output, costs)

    def pass_use(
        self, request: pointer[Request], output: pointer[Request], row: p_u64
    ) -> pointer[Request]:
        if not self.feeds_alone and mark(cast(Sparse, self.seen), request.key // LINE):
            self.note_cold(request, row)
        if self.below is None:
            return output
        output[0] = request[0]
        return output + 1

    def fetch_ahead(
        self, trigger: pointer[Request], missed: cython.bint, output: pointer[Request], costs: p_u64
    ) -> pointer[Request]:
        wish = cython.declare(Request)
        for index in range(train(cast(Unit, self.unit), trigger.key, costs + trigger.row, missed)):
            wish.key = cast(Unit, self.unit).wishes.lines[index]
            wish.address = trigger.address + wish.key - trigger.key  # they are in one page
            lanes: p_u32 = self.set_of(wish.address)
            lane: u32 = lane_of(wish.address)
            if matching_lanes(lanes, lane, self.in_use):
                continue
            if admits(cast(Unit, self.unit), wish.key):
                evicted: u64 = lanes[self.ways - 1]
                push_front(lanes, lane, self.ways - 1)
                wish.row = trigger.row
                output = self.bring(cython.address(wish), output, costs)
                output = self.displace(evicted, wish.address, output)
        return output

    def bring(
        self, request: pointer[Request], output: pointer[Request], costs: p_u64
    ) -> pointer[Request]:
        """As miss(), for a prefetch."""
        note_prefetch(cast(Unit, self.unit), request.key, costs + request.row)
        self.judge(request.key)
        self.bytes_in += LINE
        if self.below is None:
            self.dram.fetch_ahead(request.key, costs + request.row)
            return output
        output.key, output.address = request.key, request.address
        output.row, output.kind = request.row, WISH
        return self.forward(output)

    def fetch_entry(
        self, request: pointer[Request], output: pointer[Request], costs: p_u64
    ) -> pointer[Request]:
        """As miss(), for the page walker. It counts as no access and no miss."""
        self.judge(request.key)
        self.bytes_in += LINE
        output[0] = request[0]
        return self.pass_entry(output, costs)

    def pass_entry(self, output: pointer[Request], costs: p_u64) -> pointer[Request]:
        if self.below is None:
            self.dram.walk(output.key, costs + output.row)
        return self.forward(output)

    def judge(self, key: u64) -> cython.int:
        """Tells the shadow of a line that is being fetched, and returns its verdict."""
        verdict: cython.int = -1
        if rarely(watches(self.shadow, key)):
            self.clock += 1
            verdict = self.shadow.judge(key, 0, self.clock)
        self.shadow.countdown -= 1
        if rarely(not self.shadow.countdown):
            self.shadow.toggle()
        return verdict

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

    def expel(self, key: u64, address: u64, levels: u64) -> u64:
        if self.level > levels:
            return 0
        held: u64 = 0 if self.below is None else 2 * self.below.expel(key, address, levels)
        lanes = self.set_of(address)
        matches = matching_lanes(lanes, lane_of(address), self.in_use)
        if matches:
            self.remove(lanes, lowest_bit(matches))
            unmark(self.lent, address // LINE)
        return held | (matches != 0 and not is_unused(self.unit, key))

    def write_out(self, address: u64) -> status:
        """Counts a line that goes down from here."""
        self.bytes_out += LINE
        if self.below is None and self.dram.is_attentive:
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
        verdict = self.judge(request.key)
        if rarely(verdict >= 0):
            self.sample(request, verdict, costs)
        self.charge(request, costs, totals)
        if self.below is None:
            return output
        output[0] = request[0]
        return self.forward(output)

    def sample(self, request: pointer[Request], verdict: cython.int, costs: p_u64) -> None:
        if verdict >= 0:
            costs[request.row + self.column + SAMPLED] += 1
            costs[request.row + self.column + SAMPLED_CONFLICTS] += verdict
            request.detail |= (1 + 2 * verdict) << 2 * (self.level - 1)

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
        if request.kind < FIRST_USE or self.level <= request.kind - FIRST_USE:  # it missed here
            row[self.column + COLD] += 1
            judged: u64 = request.detail >> 2 * (self.level - 1)  # but it was no repeat
            row[self.column + SAMPLED] -= judged & 1
            row[self.column + SAMPLED_CONFLICTS] -= judged >> 1 & 1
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
        if self.below.unit is not None:
            return self.below.serve_with_prefetches(self.output, end, costs, totals)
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
    ) -> pointer[Miss]:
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
                output.written = miss.written
                output += 1
            elif matches != 1:
                shift_in(lanes, lane, lowest_bit(matches))
            miss += 1
        return self.charge(misses, output, costs, totals)

    def charge(
        self, misses: pointer[Miss], end: pointer[Miss], costs: p_u64, totals: pointer[Totals]
    ) -> pointer[Miss]:
        """Leaves those that have missed every level, and returns their end."""
        counted: u64 = 0
        for index in range(end - misses):
            row = costs + misses[index].row
            row[self.column] += 1
            row[DELAY] += self.miss_latency
            counted += row != costs  # row 0 is for prefetches
        totals.delay += counted * self.miss_latency
        if self.below is not None:
            return self.below.serve(misses, end, costs, totals)
        totals.tlb_misses += counted
        return end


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

        self.units = [unit for each in self.caches() if (unit := cast(Stage, each).unit)]
        if stage.unit is not None:
            self.front.train, self.front.core = train_front, cast(cython.p_void, self)

        self.queue_memory: Buffer = Buffer((2 * QUEUE + MOST_WISHES) * sizeof(Miss))
        self.front.misses = cast(pointer[Miss], self.queue_memory.data)
        self.front.page_misses = self.front.misses + QUEUE + MOST_WISHES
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
        if not has_room(front):
            way = find_line(front, line)
            if way < 0 or front.unused[way]:
                self.prepare_miss()
            elif front.page_miss == front.page_miss_limit:
                self.drain()
            if way < 0:
                self.stage.shadow.evicted(victim(front, line))

        self.clock[0] += TICK
        is_huge(self.frames, key)  # puts the answer where the front looks for it
        miss = front.miss
        way = fetch(front, key, kind, row, self.clock[0], ANY_PAGES)
        front.lines.dirty[way] |= kind == STORE
        if front.miss == miss or miss.kind == FIRST_USE:
            return False
        if self.stage.unit is None:  # or follow_up() has done it, ahead of the prefetches
            self.judge(miss, way)
        if has_missed:  # the access's one hit was already taken back for its first miss
            self.costs[0][row + DELAY] += self.latencies[kind]
            self.totals.delay += self.latencies[kind]
            self.missed -= 1
        return True

    def judge(self, miss: pointer[Miss], way: u64) -> None:
        if rarely(watches(self.stage.shadow, miss.key)):
            miss.detail = 1 + self.stage.shadow.judge(miss.key, way, self.front.lines.used[way])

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
        for index in range(train(cast(Unit, self.stage.unit), key, self.costs[0] + row, missed)):
            line: u64 = cast(Unit, self.stage.unit).wishes.lines[index]
            if find_line(front, line) < 0 and admits(cast(Unit, self.stage.unit), line):
                if rarely(self.stage.shadow.watching):
                    self.stage.shadow.evicted(victim(front, line))
                way = replace(front, line, WISH, row)
                front.lines.used[way], front.unused[way] = stamp, True
                drop_hint(front, line)
                self.judge(cython.address(front.miss[-1]), way)
        return 0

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
        if rarely(self.dram.bus is not None) and not key % LINE:
            self.drain()  # so that it takes its turn on the bus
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
        held: u64 = way >= 0 and not self.front.unused[way]
        if way >= 0:
            self.drop(way)
        if self.stage.below is None:
            return held
        return 2 * self.stage.below.expel(start, physical(self.frames, start), levels) | held

    def prepare_miss(self) -> status:
        """The shadow is toggled only here, so that it does not matter when queues are drained."""
        if self.front.miss >= self.full or self.front.page_miss == self.front.page_miss_limit:
            self.drain()
            if not self.stage.shadow.countdown:
                self.stage.shadow.toggle()
                self.make_room()
        return 0

    def drain(self) -> status:
        front, costs, output = self.front, self.costs[0], self.stage.output
        walked = front.page_misses
        if front.page_miss != front.page_misses:
            walked = self.page_stage.charge(front.page_misses, front.page_miss, costs, self.totals)
        if rarely(self.walker is not None):
            self.stage.pass_on(self.send_with_walks(walked), costs, self.totals)
        elif front.miss != front.misses:
            output = self.send_misses(front.misses, front.miss, output)
            self.stage.pass_on(output, costs, self.totals)
        queued: u64 = front.miss - front.misses
        self.stage.shadow.countdown -= min(queued, self.stage.shadow.countdown)
        self.make_room()
        return 0

    def send_with_walks(self, end: pointer[Miss]) -> pointer[Request]:
        """Each walk goes where its page was missed."""
        miss, walk, output = self.front.misses, self.front.page_misses, self.stage.output
        while walk != end:
            output = self.send_misses(miss, cast(pointer[Miss], walk.written), output)
            miss = cast(pointer[Miss], walk.written)
            for index in range(self.walker.walk(walk.key, walk.kind)):
                output.key = self.walker.entries[index] // LINE * LINE
                output.address = physical(self.frames, output.key)
                output.row, output.kind = walk.row, ENTRY
                output = self.stage.pass_entry(output, self.costs[0])
            walk += 1
        return self.send_misses(miss, self.front.miss, output)

    def send_misses(
        self, miss: pointer[Miss], end: pointer[Miss], output: pointer[Request]
    ) -> pointer[Request]:
        costs, totals = self.costs[0], self.totals
        missed: u64 = 0
        while miss != end:
            if rarely(miss.kind == STREAM):
                address = physical(self.frames, miss.key)
                if miss.written:
                    output = self.stage.write_back(address, output)
                output.address, output.kind, output.detail = address, STREAM, miss.detail
                output = self.stage.stream(output, output)
            elif miss.kind >= WISH:
                output = self.send_prefetch(miss, output, costs + miss.row)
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
        return output

    def send_prefetch(
        self, miss: pointer[Miss], output: pointer[Request], row: p_u64
    ) -> pointer[Request]:
        """Passes on a prefetch of the first cache's, or the news of a line's first use."""
        output.key, output.address = miss.key, physical(self.frames, miss.key)
        output.row, output.kind, output.detail = miss.row, miss.kind, 0
        if miss.kind == FIRST_USE:
            row[cast(Unit, self.stage.unit).column + USEFUL] += 1
            return self.stage.pass_use(output, output, row)
        row[cast(Unit, self.stage.unit).column + PREFETCHED] += 1
        self.stage.bytes_in += LINE
        output = self.stage.forward(output)
        if miss.written:
            output = self.stage.write_back(physical(self.frames, miss.written), output)
        return output

    def make_room(self) -> None:
        """The hot loop gets no room while the shadow watches, so that misses come to visit()."""
        front = self.front
        front.miss, front.page_miss = front.misses, front.page_misses
        self.full: pointer[Miss] = front.misses + min(QUEUE, self.stage.shadow.countdown)
        front.miss_limit = front.misses if self.stage.shadow.watching else self.full


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def train_front(
    core: cython.p_void, key: u64, way: u64, row: u64, missed: cython.bint
) -> cython.void:
    """It cannot fail: the directory's cells for the page were made for the access itself."""
    cast(ExpressCore, core).follow_up(key, way, row, missed)
