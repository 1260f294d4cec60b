# cython: infer_types=True
"""A cache of the express engine. It serves a whole batch of requests in one tight loop.

A set is a row of lanes, usually one host cache line, which is on its way into the host's cache from
the moment that the request is made. stage.pxd has what the first level shares with the others.
"""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.libc.string import memmove
from cython.cimports.whymiss.simulate.containers import mark, peek, unmark
from cython.cimports.whymiss.simulate.front import LINE
from cython.cimports.whymiss.simulate.lanes import (
    DIRTY,
    VALID,
    address_of,
    lane_of,
    lanes_for,
    matching_lanes,
    push_front,
    shift_in,
)
from cython.cimports.whymiss.simulate.native import (
    CALL,
    COLD,
    LOAD,
    MODIFY,
    NUMBER,
    RETURN,
    SAMPLED,
    SAMPLED_CONFLICTS,
    STORE,
    STREAM,
    Context,
    Request,
    Totals,
    lowest_bit,
    p_u32,
    p_u64,
    prefetch,
    rarely,
    status,
    u32,
    u64,
)
from cython.cimports.whymiss.simulate.prefetch.policy import MOST_WISHES
from cython.cimports.whymiss.simulate.prefetch.unit import (
    admits,
    is_unused,
    note_miss,
    note_prefetch,
    note_use,
    train,
    word_of,
)
from cython.cimports.whymiss.simulate.shadow import watches
from cython.cimports.whymiss.simulate.stage import (
    BATCH,
    CLEAN_VICTIM,
    DIRTY_VICTIM,
    ENTRY,
    FIRST_USE,
    WISH,
    WRITE_BACK,
    charge,
    forward,
    pass_use,
    send_down,
    set_of,
    write_back,
    write_out,
)
from cython.cimports.whymiss.simulate.walker import MOST_LEVELS

from whymiss.machine import description
from whymiss.simulate.containers import Buffer, Sparse
from whymiss.simulate.dram import Dram
from whymiss.simulate.prefetch.unit import Unit, unit_for
from whymiss.simulate.shadow import Shadow

MANY_LEAVES = cython.declare(cython.const[u64], 16)  # of bits: too many for the host's own caches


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
        self.set_mask: u64 = spec.sets - 1 if spec.sets.bit_count() == 1 else -1
        self.ways: u64 = spec.ways
        self.in_use: u64 = (cast(u64, 1) << self.ways) - 1 if level > 1 else 0
        self.stride: u64 = lanes_for(spec.ways)
        self.memory: Buffer = Buffer(spec.sets * self.stride * sizeof(u32) if level > 1 else 0)
        self.memory.use_huge_pages()
        self.lanes: p_u32 = cast(p_u32, self.memory.data)
        # Each level may add a write-back to each request that it passes on.
        requests: u64 = (level + 1) * BATCH * (1 if dram.bus is None else 1 + MOST_LEVELS)
        self.output_memory: Buffer = Buffer((requests + 2 * (MOST_WISHES + 1)) * sizeof(Request))
        self.output: pointer[Request] = cast(pointer[Request], self.output_memory.data)
        self.output_limit: pointer[Request] = self.output + requests  # leaves room for one more
        self.unit: Unit | None = unit_for(level, machine)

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
        if self.unit is not None:
            self.unit.resume(context)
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
        if cast(Unit, self.unit).unused.leaves.count < MANY_LEAVES:
            return 0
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
                return write_back(self, request.address, output)
            lanes[lowest_bit(matches)] |= DIRTY
        elif rarely(request.kind == STREAM):
            if matches and self.remove(lanes, lowest_bit(matches)):
                output = write_back(self, request.address, output)
            output = self.stream(request, output)
        elif matches:
            self.hit(request)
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
                    write_out(self, address_of(lanes[self.ways - 1], request.address))
                push_front(lanes, lane, self.ways - 1)
            elif rarely(kind in (WRITE_BACK, STREAM)):
                lent: cython.bint = unmark(source.lent, line) and kind == STREAM
                source.bytes_out += LINE * lent
                if matches:
                    lanes[lowest_bit(matches)] |= lent | (kind == WRITE_BACK)
                elif lent or kind == WRITE_BACK:
                    write_out(self, request.address)
                if kind == STREAM:
                    self.bytes_out += request.detail
                    if matches and self.remove(lanes, lowest_bit(matches)):
                        write_out(self, request.address)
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
        return send_down(self, address_of(lane, neighbour), self.eviction + lane % 2, output)

    def first_use(
        self, request: pointer[Request], output: pointer[Request], costs: p_u64
    ) -> pointer[Request]:
        """Hears that the line was demanded, here or above, and acts if it was prefetched."""
        if not note_use(cast(Unit, self.unit), request.key, costs + request.row):
            return output
        output[0] = request[0]
        if request.kind < FIRST_USE:
            output.kind = FIRST_USE + self.level - 1
        output = pass_use(self, output, costs + request.row)
        return self.fetch_ahead(request, False, output, costs)

    def fetch_ahead(
        self, trigger: pointer[Request], missed: cython.bint, output: pointer[Request], costs: p_u64
    ) -> pointer[Request]:
        wish = cython.declare(Request)
        number = costs[trigger.row + NUMBER]
        for index in range(train(cast(Unit, self.unit), trigger.key, number, missed)):
            wish.key = cast(Unit, self.unit).wishes.lines[index]
            wish.address = trigger.address + wish.key - trigger.key  # they are in one page
            lanes: p_u32 = set_of(self, wish.address)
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
        return forward(self, output)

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
        return forward(self, output)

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

    def holds(self, address: u64, levels: u64) -> cython.bint:
        if self.level > levels:
            return False
        if matching_lanes(set_of(self, address), lane_of(address), self.in_use):
            return True
        return self.below is not None and self.below.holds(address, levels)

    def expel(self, key: u64, address: u64, levels: u64) -> u64:
        if self.level > levels:
            return 0
        held: u64 = 0 if self.below is None else 2 * self.below.expel(key, address, levels)
        lanes = set_of(self, address)
        matches = matching_lanes(lanes, lane_of(address), self.in_use)
        if matches:
            self.remove(lanes, lowest_bit(matches))
            unmark(self.lent, address // LINE)
        return held | (matches != 0 and not is_unused(self.unit, key))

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
        charge(self, request, costs, totals)
        if self.below is None:
            return output
        output[0] = request[0]
        return forward(self, output)

    def sample(self, request: pointer[Request], verdict: cython.int, costs: p_u64) -> None:
        if verdict >= 0:
            costs[request.row + self.column + SAMPLED] += 1
            costs[request.row + self.column + SAMPLED_CONFLICTS] += verdict
            request.detail |= (1 + 2 * verdict) << 2 * (self.level - 1)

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

    def stream(self, request: pointer[Request], output: pointer[Request]) -> pointer[Request]:
        self.bytes_out += request.detail
        output[0] = request[0]
        return forward(self, output)

    def pass_on(self, end: pointer[Request], costs: p_u64, totals: pointer[Totals]) -> status:
        if self.below is None or end == self.output:
            return 0
        if self.below.is_victim:
            return self.below.serve_as_victim(self.output, end, self, costs, totals)
        if self.below.unit is not None:
            return self.below.serve_with_prefetches(self.output, end, costs, totals)
        return self.below.serve(self.output, end, costs, totals)
