# cython: infer_types=True
"""Runs one thread's records through the model."""

from __future__ import annotations

from collections.abc import Callable

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.bus.accounts import IO_READ, IO_WRITE
from cython.cimports.whymiss.simulate.coherence import is_trapped, mode_of, try_fetch
from cython.cimports.whymiss.simulate.front import LINE, hit, is_bound
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    ALLOCATE,
    ANY_PAGES,
    CALL,
    CONTROL,
    ENTER,
    FREE,
    KINDS,
    LANES,
    LOAD,
    MASKED,
    MAX_REPEATED,
    MODIFY,
    ONE_STORE,
    PACKED,
    PREFETCH,
    REPEAT,
    RETURN,
    SEVERAL_CORES,
    SMALL_PAGES,
    STORE,
    STREAM,
    STRING,
    TICK,
    Context,
    Front,
    Location,
    Record,
    Site,
    Slot,
    Totals,
    count_bits,
    highest_bit,
    i64,
    lowest_bit,
    opaque,
    p_u8,
    rarely,
    status,
    u32,
    u64,
)
from cython.cimports.whymiss.simulate.switchboard import ON_ALLOCATE, ON_FREE, Route
from cython.cimports.whymiss.simulate.tap import (
    BUFFER_FILLED,
    BUFFER_READ,
    CALLEE,
    CALLER,
    DETAILS,
    NO_FRAMES,
    POOL_FREE,
    Watch,
    watch_of,
)

from whymiss.events.sites import Sites
from whymiss.simulate.bus.interface import BusInterface
from whymiss.simulate.bus.source import Source
from whymiss.simulate.coherence import Agent, Distances
from whymiss.simulate.containers import Sparse
from whymiss.simulate.core import Core
from whymiss.simulate.counting import Counter
from whymiss.simulate.diverter import Diverter
from whymiss.simulate.layouts import Layouts
from whymiss.simulate.ledger import Ledger
from whymiss.simulate.patterns import Patterns
from whymiss.simulate.repeat import Repeat
from whymiss.simulate.results import Tally
from whymiss.simulate.sampler import Reservoir, Sampler
from whymiss.simulate.sharing import Sharing
from whymiss.simulate.space import AddressSpace
from whymiss.simulate.stack import CallStack
from whymiss.simulate.switchboard import Switchboard
from whymiss.simulate.tap import Tap
from whymiss.simulate.timekeeper import Timekeeper
from whymiss.simulate.timeline import Timeline

MAX_BATCH = cython.declare(cython.const[u64], 0xFFFF)  # records whose weights can be summed
LOOK_AHEAD = cython.declare(cython.const[u64], 24)  # records
SAMPLES = cython.declare(cython.const[u64], 16)  # accesses in a row
SAMPLING_PERIOD = cython.declare(cython.const[u64], 2048)  # accesses, at least
STINT = cython.declare(cython.const[i64], 4096)  # accesses, whose requests are timed together


class Thread:
    def __init__(
        self,
        process: int,
        number: int,
        space: AddressSpace,
        core: Core,
        sites: Sites,
        layouts: Layouts,
        columns: int,
        sharing: Sharing,
        distances: Distances,
        on_finish: Callable[[Thread], None],
    ) -> None:
        self.process: int = process
        self.number: int = number
        self.space: AddressSpace = space
        self.sites: Sites = sites
        self.stack: CallStack = CallStack(layouts, space.guard_memory)
        self.ledger: Ledger = Ledger(space, self.stack, sites.table.ctypes.data, columns)
        agent = Agent if space.remap is None else Diverter
        self.agent: Agent = agent(process, number, self.ledger, sharing, distances)
        self.unsampled: u64 = 0  # accesses
        self.repeat: Repeat = Repeat(self.ledger, self.agent)
        self.counter: Counter = Counter(self.stack)
        self.only_counts: cython.bint = False
        self.unmeasured: Totals  # what it did while paused
        self.patterns: Patterns | None = None
        self.sampler: Sampler = cast(Sampler, None)  # these two, unless it is to keep_history()
        self.timekeeper: Timekeeper = cast(Timekeeper, None)
        self.is_examining: cython.bint = False
        self.tap: Tap = cast(Tap, None)  # unless it is to connect() to probes
        self.bus: BusInterface = cast(BusInterface, None)  # these two, unless it is to join_bus()
        self.source: Source = cast(Source, None)
        self.has_caches: cython.bint = True
        self.loops: u64 = 0  # the REPEAT records that consume() has finished
        self.looked_ahead: pointer[Record] = NULL
        self.on_finish: Callable[[Thread], None] = on_finish
        self.is_finished: cython.bint = False
        self.waited: u64 = 0  # cycles
        self.delay: u64 = 0  # cycles that count in a Race, but not on its clock

        self.record: pointer[Record] = NULL  # the next in the window
        self.end: pointer[Record] = NULL
        self.taken: pointer[Record] = NULL
        self.context: Context
        self.context.totals = cython.address(self.stack.totals)
        self.context.costs = cython.address(self.ledger.costs)
        self.context.rows = cython.address(self.ledger.rows)
        self.context.thread = number
        self.move_to(core)

    def move_to(self, core: Core) -> None:
        self.core: Core = core
        self.repeat.core = core
        self.ledger.line_size, self.ledger.writes_through = core.line_size, core.writes_through
        self.context.node = core.node
        self.agent.move_to(core)
        self.context.directory = cast(cython.p_void, self.agent.directory)
        self.context.core = self.agent.number
        for row in range(cast(u64, 1), self.ledger.row_count):
            point_marks(self.ledger.slots + self.ledger.rows[row].site, core.front)
        self.seen: list[Sparse] = [self.space.seen[cache] for cache in core.caches()]
        for level, seen in enumerate(self.seen):
            self.context.seen[level] = cast(cython.p_void, seen)

    def keep_history(self, reservoir: Reservoir, timeline: Timeline, cpu: int) -> None:
        """From now on, and again after each move, since a core does not know its CPUs."""
        if self.sampler is None:
            self.sampler = Sampler(reservoir, self.agent)
            self.timekeeper = Timekeeper(timeline, self.ledger, self.process, self.number)
        self.sampler.move_to(cpu)
        self.timekeeper.move_to(self.core, cpu)

    def connect(self, board: Switchboard, has_caches: bool) -> None:
        self.tap = Tap(board, self.ledger, self.process, self.number)
        self.has_caches = self.repeat.has_caches = has_caches

    def join_bus(self, bus: BusInterface, source: Source) -> None:
        self.bus, self.source = bus, source

    def set_running(self, is_running: bool) -> None:
        """The bus waits for the threads that are."""
        if self.bus is not None:
            self.bus.arbiter.set_running(self.source, is_running, self.cycles() + self.delay)

    def only_count(self) -> None:
        """From now on it follows calls and heap blocks, and its clock runs as if all hit."""
        self.only_counts = True

    def pause(self) -> None:
        """As only_count(), until resume(). No function is charged for these accesses."""
        self.only_counts, self.counter.totals = True, cython.address(self.unmeasured)

    def resume(self) -> None:
        self.only_counts, self.counter.totals = False, cython.address(self.stack.totals)

    @property
    def accesses(self) -> int:
        return self.stack.totals.loads + self.stack.totals.stores + self.left_out

    @property
    def left_out(self) -> int:
        """The accesses that it made while paused."""
        return self.unmeasured.loads + self.unmeasured.stores

    @property
    def clock(self) -> int:
        """The thread's memory time and waits so far, in cycles."""
        return self.cycles()

    def cycles(self) -> u64:
        totals, latencies = self.context.totals, self.core.latencies
        hits = totals.loads * latencies[LOAD] + totals.stores * latencies[STORE]
        return hits + totals.delay + self.waited

    def wait_until(self, clock: u64) -> None:
        self.waited += clock - min(clock, self.cycles())

    def set_stack(self, low: int, high: int) -> None:
        self.space.remove_stack(self.stack)
        self.stack.set_range(low, high)
        self.space.add_stack(self.stack)

    def calls(self) -> tuple[int, ...]:
        """The sites of the calls under way, innermost first."""
        return self.stack.calls()

    def inherit(self, parent: Thread) -> None:
        """Continues the parent's calls on the parent's stack, as a forked child does."""
        self.set_stack(parent.stack.low, parent.stack.high)
        self.stack.copy_frames(parent.stack)

    def finish(self) -> None:
        """Hands the counts to the simulator, which then lets go of the thread."""
        if not self.is_finished:
            self.is_finished = True
            self.end = self.record
            self.space.remove_stack(self.stack)
            self.on_finish(self)

    def tally(self) -> Tally:
        if self.timekeeper is not None and self.ledger.row_count > 1:
            self.timekeeper.close(self.cycles() - self.waited)
        return Tally(self.process, self.number, *self.ledger.read(), self.stack.inclusive())

    def supply(self, address: u64, count: u64) -> None:
        """Sets the window of records to consume, from the first that is not wholly consumed."""
        if self.is_finished:
            raise ValueError("the thread has finished")
        self.ledger.resume(len(self.sites.addresses))
        self.stack.resume(len(self.sites.functions))
        self.record = self.taken = cast(pointer[Record], address)
        self.end = self.record + count

    def take_consumed(self) -> int:
        """How many records were consumed since the last call, or since they were supplied."""
        count = self.record - self.taken
        self.taken = self.record
        return count

    def run(self, address: u64, count: u64) -> int:
        """Consumes records up to the first CONTROL or incomplete group, and says how many."""
        self.supply(address, count)
        with cython.nogil:
            while self.can_advance():
                self.advance(ADDRESS_LIMIT)
        return self.take_consumed()

    def can_advance(self) -> cython.bint:
        return self.record != self.end and is_whole(self.record, self.end)

    def met_contention(self) -> cython.bint:
        """Whether it has since the last call."""
        met, self.agent.is_contended = self.agent.is_contended, False
        return met

    def advance(self, most: i64) -> i64:
        """Runs a slice of about that many accesses, and says how many it had."""
        if self.only_counts:
            return self.pass_over(most)
        self.stack.take_guards()
        self.core.resume(cython.address(self.context))
        if rarely(self.tap is not None):
            self.tap.resume()
        first = self.record
        done: i64 = -1
        try:
            if rarely(self.bus is not None):
                done = self.consume_in_stints(most)
            else:
                done = self.consume(most) if self.sampler is None else self.consume_in_bursts(most)
        finally:
            if done < 0:  # a loop that raised is not to be resumed
                self.repeat.remaining = 0
            self.core.drain()
        if self.sampler is not None:
            self.timekeeper.suspend()
        if self.patterns is not None:
            self.patterns.observe(first, self.record, done, self.space.key, self.ledger.site_count)
        if self.agent.directory.is_active:
            self.unsampled += done
            if self.unsampled >= SAMPLING_PERIOD:
                self.sample(first)
                self.unsampled = 0
        return done

    def sample(self, first: pointer[Record]) -> status:
        """Shows the agent the last accesses of the slice that began at `first`."""
        self.agent.sharing.round += 1
        if self.repeat.remaining or self.record[-1].tag % KINDS == REPEAT:
            count: u64 = self.repeat.end - self.repeat.streams
            for index in range(count):
                stream = self.repeat.streams + index
                address = stream.address - stream.stride
                self.sample_access(stream.tag, address, self.unsampled // count)
            return 0
        count = min(cast(u64, self.record - first), SAMPLES)
        for index in range(count):
            record = cython.address(self.record[-1 - cast(i64, index)])
            self.sample_access(record.tag, record.value, self.unsampled // count)
        return 0

    def sample_access(self, tag: u64, address: u64, weight: u64) -> status:
        site = tag // KINDS & self.ledger.site_mask
        slot, binding = self.ledger.slots + site, self.ledger.bindings + site
        offset = address - self.space.guards[slot.guard] - binding.start
        kind = self.ledger.rows[binding.row].kind
        if kind > MODIFY or tag != site * KINDS + kind or offset >= binding.size:
            return 0
        size: u64 = self.ledger.sites[site].size or 1
        return self.agent.sample(address + self.space.key, size, kind, slot.row, weight)

    def consume_in_stints(self, most: i64) -> i64:
        self.bus.source = cast(cython.p_void, self.source)
        self.source.reach(self.cycles() + self.delay)
        done: i64 = 0
        while done < most and self.can_advance():
            stint: i64 = min(most - done, STINT)
            done += self.consume(stint) if self.sampler is None else self.consume_in_bursts(stint)
            self.settle()
            if self.sampler is not None:
                self.timekeeper.suspend()
        return done

    def settle(self) -> status:
        """Hands its requests to the bus, and waits for as long as earlier ones have held it up."""
        self.core.drain()
        self.waited += self.bus.arbiter.settle(self.source, self.cycles() + self.delay)
        return 0

    def carry(self, record: pointer[Record]) -> status:
        """A system call's buffer goes between a device and memory, past the caches."""
        operand: u64 = record.tag // KINDS
        cause: u64 = IO_WRITE if operand % DETAILS == BUFFER_FILLED else IO_READ
        site, found = cython.declare(Site), cython.declare(Location)
        site.flags = found.start = found.end = 0
        for line in range(operand // DETAILS):
            address: u64 = (record.value + line * LINE) % ADDRESS_LIMIT
            if not line % STINT:
                self.settle()
            middle: u64 = address + LINE // 2
            if not found.start <= middle < found.end:
                self.space.locate(middle, cython.address(site), self.stack, cython.address(found))
            self.bus.transfer(address + self.space.key, LINE, cause, found.object, self.core.node)
        return self.settle()

    def consume_in_bursts(self, most: i64) -> i64:
        """Stops where consume() would, but examines the bursts that the sampler has drawn.

        A trace may spell a loop otherwise than the live program did, so a REPEAT is no step.
        """
        self.timekeeper.resume(self.cycles(), self.waited)
        done: i64 = 0
        while done < most and self.can_advance():
            kind, left = self.record.tag % KINDS, self.sampler.plain.left
            if left > MAX_REPEATED or (kind > RETURN and kind not in (ENTER, REPEAT)):
                loops = self.loops
                steps = self.consume(max(min(most - done, left - MAX_REPEATED), 1))
                self.sampler.skip(steps - (self.loops - loops))
                done += steps
            else:  # consume() might run on to the end of an iteration
                done += self.creep(max(min(most - done, left), 1))
        return done

    def creep(self, most: i64) -> i64:
        """Runs some plain records, or some iterations of a loop."""
        record = self.record
        if record.tag % KINDS != REPEAT:
            self.record = self.run_or_examine(record, record + min(self.end - record, most))
            return self.record - record
        if not self.repeat.remaining:
            self.repeat.begin(record)
        access, end = self.repeat.expansion, self.repeat.expand(most)
        while access != end and access.tag % KINDS <= RETURN:
            access = self.run_or_examine(access, end)
        self.record += not self.repeat.remaining
        return (end - self.repeat.expansion) + (self.record - record)

    def run_or_examine(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        """Runs up to the next burst, or one record of it."""
        kind, left, stop = record.tag % KINDS, self.sampler.plain.left, record + 1
        if left > 0 or kind == ENTER:
            stop = self.run_plain(record, record + max(min(end - record, left), 1))
        else:
            self.is_examining = True  # run_access() begins the sample, once it knows the row
            if kind <= MODIFY and self.tap is None:
                site = record.tag // KINDS & self.ledger.site_mask
                self.run_access(site, record, stop, mode_of(self.agent))
            else:
                self.run_plain(record, stop)
            self.end_sample(self.sampler.plain.odds)
        self.sampler.skip(stop - record)
        return stop

    def begin_sample(self, site: u64, kind: u64, address: u64) -> status:
        self.is_examining = False
        self.core.drain()
        self.sampler.begin(site, kind, address, self.cycles())
        return 0

    def end_sample(self, odds: u64) -> status:
        self.core.drain()
        clock = self.cycles()
        self.sampler.end(clock, odds)
        return self.timekeeper.tick(clock)

    def consume(self, most: i64) -> i64:
        done: i64 = 0
        while self.record != self.end and done < most:
            record = self.record
            kind, operand = record.tag % KINDS, record.tag // KINDS
            if kind <= RETURN or kind == ENTER:
                stretch: i64 = min(self.end - record, most - done, cast(i64, MAX_BATCH))
                self.record = self.run_plain(record, record + stretch)
                done += self.record - record
                continue
            if not is_whole(record, self.end):
                break

            if kind <= PREFETCH:
                self.access(record.tag, record.value, self.size_of(record))
            elif kind == LANES:
                lane: u64
                for lane in range(operand):
                    if lane < 64 and record.value >> lane & 1:
                        access = record + 1 + lane
                        if rarely(self.tap is not None):
                            self.tap.lane, self.tap.has_details = lane + 1, True
                        self.access(access.tag, access.value, self.size_of(access))
            elif kind in (MASKED, PACKED):
                self.run_masked(record)
            elif kind == REPEAT:
                done += self.run_repeat(record, most - done)
                if self.repeat.remaining:
                    break
                self.loops += 1
            elif kind == STRING:
                self.run_string(record)
            elif rarely(self.tap is not None):
                self.tap_heap(record)
            else:
                self.track_heap(record)
            if rarely(self.tap is not None) and self.tap.has_details and kind != FREE:
                self.tap.forget()
            self.record += 1 + followers(record)
            done += self.record - record
        return done

    def pass_over(self, most: i64) -> i64:
        """Consumes records without simulating them."""
        done: i64 = 0
        loads, stores = self.unmeasured.loads, self.unmeasured.stores
        while done < most and self.can_advance():
            record = self.record
            kind = record.tag % KINDS
            if kind <= ENTER:
                end = record + min(self.end - record, most - done)
                self.record = self.counter.run_plain(record, end, self.ledger.site_mask)
            else:
                if kind in (ALLOCATE, FREE):
                    self.track_heap(record)
                elif kind == REPEAT:  # of which some may have been simulated before a pause
                    self.counter.run_repeat(record, self.repeat.remaining or record.value)
                    self.repeat.remaining = 0
                else:
                    self.counter.run_group(record)
                self.record += 1 + followers(record)
            done += min(record.value, ADDRESS_LIMIT) + 1 if kind == REPEAT else self.record - record
        self.waited += (self.unmeasured.loads - loads) * self.core.latencies[LOAD]
        self.waited += (self.unmeasured.stores - stores) * self.core.latencies[STORE]
        return done

    def track_heap(self, record: pointer[Record]) -> status:
        operand: u64 = record.tag // KINDS
        detail = operand % DETAILS
        if record.tag % KINDS == ALLOCATE:
            if rarely(self.ledger.is_remapped):
                self.ledger.remap.renew(record.value)
            return self.space.allocate(record.value, record[1].value, self.stack, operand != 0)
        if detail in (0, POOL_FREE):
            return self.space.free(record.value, detail == POOL_FREE)
        if NO_FRAMES <= detail <= CALLEE:
            if not self.only_counts:  # or else the core is not running this thread
                self.core.drain()  # the stack reads the totals
            if detail == CALLER:
                return self.stack.call(record.value, operand // DETAILS & self.ledger.site_mask)
            if detail == CALLEE:
                return self.stack.enter(record.value, operand // DETAILS)
            self.stack.leave(self.stack.high - 1)
        elif detail in (BUFFER_READ, BUFFER_FILLED) and self.bus is not None:
            return 0 if self.only_counts else self.carry(record)
        return 0

    def run_plain(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        """Runs for as long as there are only ordinary accesses, calls and returns."""
        if rarely(self.tap is not None):
            return self.run_tapped(record, end)
        mode = mode_of(self.agent)
        if mode == SEVERAL_CORES:
            return self.run_several_cores(record, end)
        if mode == ANY_PAGES:
            return self.run_any_pages(record, end)
        return self.run_small_pages(record, end)

    def run_small_pages(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        return self.run_stretch(record, end, SMALL_PAGES)

    def run_any_pages(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        return self.run_stretch(record, end, ANY_PAGES)

    def run_several_cores(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        return self.run_stretch(record, end, SEVERAL_CORES)

    def run_stretch(
        self, record: pointer[Record], end: pointer[Record], mode: u64
    ) -> pointer[Record]:
        while True:
            record = self.skim(record, end, mode)
            if record == end:
                return record
            kind, operand, address = record.tag % KINDS, record.tag // KINDS, record.value
            if kind <= RETURN:
                operand &= self.ledger.site_mask
                self.run_access(operand, record, end, mode)
            elif kind != ENTER:
                return record
            record += 1
            if kind >= CALL:
                self.follow(kind, operand, address)
                if kind == CALL and record != end and record.tag % KINDS == ENTER:
                    self.stack.enter(record.value, record.tag // KINDS)
                    record += 1

    def follow(self, kind: u64, operand: u64, address: u64) -> status:
        """Tells the stack of a call, an entry or a return."""
        front = self.core.front
        if rarely(front.miss != front.misses or front.page_miss != front.page_misses):
            self.core.drain()  # the stack reads the totals
        if kind == RETURN:
            self.stack.leave(address)
        elif kind == ENTER:
            self.stack.enter(address, operand)
        else:
            self.stack.call(address, operand)
        return 0

    def skim(self, record: pointer[Record], end: pointer[Record], mode: u64) -> pointer[Record]:
        """The hot loop: runs plain accesses to the blocks that their sites last touched.

        It calls nothing, so that what it needs can stay in registers, and returns the first record
        that needs more.
        """
        slots, tag_mask = self.ledger.slots, self.ledger.site_mask * KINDS
        guards, space_key = self.space.guards, self.space.key
        front = self.core.front
        now = self.core.clock[0]
        weights: u32 = 0
        while True:
            way: i64 = 0
            while record != end:
                slot = slot_of(record, slots, tag_mask)
                if rarely(slot.tag != record.tag or not is_bound(slot, guards, record.value)):
                    way = 0
                    break
                now += TICK
                way = hit(front, record.value + space_key, slot.fit, now, mode)
                if rarely(way < 0):
                    break
                stores = slot.weight // ONE_STORE
                if mode == SEVERAL_CORES and is_trapped(front, way, stores, record.value, slot.fit):
                    break
                weights += complete(slot, way)
                record += 1
            if way >= 0:
                break
            # Worked out afresh, or the inner loop would spill its registers to keep them.
            record = cast(pointer[Record], opaque(record))
            slot = slot_of(record, slots, tag_mask)
            key, kind = record.value + space_key, record.tag % KINDS
            if rarely(key % LINE >= slot.fit):
                break
            stores = slot.weight // ONE_STORE
            way = try_fetch(self.agent, front, key, kind, stores, slot.row, now, mode)
            if rarely(way < 0):
                break
            weights += complete(slot, way)
            record += 1
        self.core.clock[0] = now
        self.count(weights)
        return record

    def run_access(
        self, site: u64, record: pointer[Record], end: pointer[Record], mode: u64
    ) -> status:
        kind, address = record.tag % KINDS, self.book(site, record, end)
        if self.run_short(site, kind, address, True, mode):
            return 0
        return self.simulate(site, kind, address, self.ledger.sites[site].size)

    def book(self, site: u64, record: pointer[Record], end: pointer[Record]) -> u64:
        """Counts the access in its row, and returns its address."""
        slot, kind, address = self.ledger.slots + site, record.tag % KINDS, record.value
        if not is_bound(slot, self.space.guards, address):
            address %= ADDRESS_LIMIT
            if self.ledger.bindings[site].small_object and self.ledger.hop(site, address):
                self.look_ahead(record, end)
            if not is_bound(slot, self.space.guards, address):
                self.bind(site, kind, address)
        if rarely(self.is_examining):
            self.begin_sample(site, kind, address)
        slot.count += 1
        self.count(slot.weight)
        return address

    def run_short(
        self, site: u64, kind: u64, address: u64, may_miss: cython.bint, mode: u64
    ) -> cython.bint:
        """Says whether the short path would do."""
        slot, key, clock = self.ledger.slots + site, address + self.space.key, self.core.clock
        clock[0] += TICK
        front, stores = self.core.front, slot.weight // ONE_STORE
        way: i64 = hit(front, key, slot.fit, clock[0], mode)
        if way < 0:
            if may_miss and key % LINE < slot.fit:
                way = try_fetch(self.agent, front, key, kind, stores, slot.row, clock[0], mode)
        elif mode == SEVERAL_CORES and is_trapped(front, way, stores, key, slot.fit):
            way = -1
        if way < 0:
            return False
        slot.marks[way] = True
        return True

    def run_tapped(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        mode = mode_of(self.agent)
        if mode == SEVERAL_CORES:
            return self.tap_stretch(record, end, SEVERAL_CORES)
        if mode == ANY_PAGES:
            return self.tap_stretch(record, end, ANY_PAGES)
        return self.tap_stretch(record, end, SMALL_PAGES)

    def tap_stretch(
        self, record: pointer[Record], end: pointer[Record], mode: u64
    ) -> pointer[Record]:
        """As run_stretch(), for a thread that probes listen to."""
        may_skim: cython.bint = self.has_caches and not (self.is_examining or self.tap.has_details)
        while True:
            if may_skim:
                record = self.skim(record, end, mode)
            if record == end:
                return record
            kind, operand, may_skim = record.tag % KINDS, record.tag // KINDS, self.has_caches
            if kind <= RETURN:
                operand &= self.ledger.site_mask
                watch = self.tap_access(operand, record, end, mode)
                if watch.logs or kind == CALL:  # then the next record is unlikely to suit it
                    may_skim = False
                    if watch.only_log != NULL and not self.tap.has_details:
                        stop = self.tap.gather(record + 1, end, watch.only_log)
                        record = self.run_gathered(record + 1, stop, mode)
                        continue
            elif kind == FREE and self.tap.take(record):
                record, may_skim = record + 1, False
                continue
            elif kind != ENTER:
                return record
            if kind >= CALL:
                self.follow(kind, operand, record.value)
                if rarely(self.tap.follows_calls):
                    self.tap.follow(record)
            if rarely(self.tap.has_details):
                self.tap.forget()
            record += 1

    def run_gathered(
        self, record: pointer[Record], end: pointer[Record], mode: u64
    ) -> pointer[Record]:
        """Without caches there is no profile either, and only the clock needs the counts."""
        if not self.has_caches:
            self.count(self.tap.weights)
            return end
        while record != end:
            self.run_access(record.tag // KINDS & self.ledger.site_mask, record, end, mode)
            record += 1
        return end

    def tap_heap(self, record: pointer[Record]) -> status:
        if record.tag % KINDS == ALLOCATE:
            self.track_heap(record)
            return self.tap.heap(ON_ALLOCATE, record.value)
        if self.tap.take(record):
            return 0
        if record.tag // KINDS % DETAILS in (0, POOL_FREE):
            self.tap.heap(ON_FREE, record.value)
        return self.track_heap(record)

    def tap_access(
        self, site: u64, record: pointer[Record], end: pointer[Record], mode: u64
    ) -> pointer[Watch]:
        kind, address = record.tag % KINDS, self.book(site, record, end)
        watch = watch_of(self.tap, site)
        may_miss: cython.bint = not watch.logs or not watch.logs & self.tap.board.examining
        if self.has_caches and not self.run_short(site, kind, address, may_miss, mode):
            self.simulate_tapped(site, kind, address, self.size_of(record))
        elif watch.logs:
            self.tap.pass_on(watch, site, address, self.size_of(record))
        return watch

    def simulate_tapped(self, site: u64, kind: u64, address: u64, size: u64) -> status:
        watch = watch_of(self.tap, site)
        if not watch.logs & self.tap.board.examining:
            if self.has_caches:
                self.simulate(site, kind, address, size)
            return self.tap.pass_on(watch, site, address, size)
        if kind != MODIFY:
            return self.examine(cython.address(watch.first), site, kind, address, size)
        self.examine(cython.address(watch.first), site, LOAD, address, size)
        return self.examine(cython.address(watch.second), site, STORE, address, size)

    def examine(
        self, route: pointer[Route], site: u64, kind: u64, address: u64, size: u64
    ) -> status:
        """Misses wait in queues, which have to be empty before and after."""
        row: u64 = 0 if kind == PREFETCH else self.ledger.slots[site].row
        self.core.drain()
        self.tap.open(row)
        self.simulate(site, kind, address, size)
        self.core.drain()
        return self.tap.close(row, route, site, address, size)

    def look_ahead(self, record: pointer[Record], end: pointer[Record]) -> None:
        """A site that hops among many blocks would wait for the host's memory at each of them."""
        ahead = record + 1
        if record < self.looked_ahead <= end:
            ahead = self.looked_ahead
        self.looked_ahead = record + min(cast(u64, end - record), LOOK_AHEAD)
        while ahead < self.looked_ahead:
            if self.ledger.bindings[ahead.tag // KINDS & self.ledger.site_mask].small_object:
                self.space.heap.expect(ahead.value)
            ahead += 1

    def count(self, weights: u64) -> None:
        totals = cython.address(self.stack.totals)
        totals.loads += weights % ONE_STORE
        totals.stores += weights // ONE_STORE

    def bind(self, site: u64, kind: u64, address: u64) -> status:
        slot = self.ledger.slots + site
        if rarely(not slot.row):
            if not 0 < site < self.ledger.site_count:
                raise ValueError("a record names a site that does not exist")
            loads = kind in (LOAD, MODIFY, RETURN)
            stores = kind in (STORE, MODIFY, CALL, STREAM)
            slot.tag = site * KINDS + kind if kind <= MODIFY else 0
            slot.weight = loads + stores * ONE_STORE
            point_marks(slot, self.core.front)
            slot.fit = self.ledger.fit(site)
        return self.ledger.bind(site, kind, address)

    def simulate(self, site: u64, kind: u64, address: u64, size: u64) -> status:
        """The long path, for a site whose slot is bound to the address."""
        key, size = address + self.space.key, size or 1
        self.core.streamed += kind == STREAM
        if kind == PREFETCH:  # its misses go to row 0, which is nobody's
            return self.agent.run(key, 1, kind, 0)
        if kind in (CALL, RETURN):
            kind = STORE if kind == CALL else LOAD
        return self.agent.run(key, size, kind, self.ledger.slots[site].row)

    def access(self, tag: u64, address: u64, size: u64) -> status:
        """Any one access, without the short path."""
        kind, site = tag % KINDS, tag // KINDS & self.ledger.site_mask
        if kind > PREFETCH:
            raise ValueError("a prefix is not followed by accesses")
        address %= ADDRESS_LIMIT
        self.bind(site, kind, address)
        is_drawn: cython.bint = False
        if self.sampler is not None and kind != PREFETCH:
            self.sampler.grouped.left -= 1
            is_drawn = self.sampler.grouped.left < 0
        if rarely(is_drawn):
            self.begin_sample(site, kind, address)
        if rarely(self.tap is not None):
            self.simulate_tapped(site, kind, address, size)
        else:
            self.simulate(site, kind, address, size)
        slot = self.ledger.slots + site
        slot.count += 1
        self.count(slot.weight)
        if rarely(is_drawn):
            self.end_sample(self.sampler.grouped.odds)
            self.sampler.draw(cython.address(self.sampler.grouped), 1)
        return 0

    def size_of(self, record: pointer[Record]) -> u64:
        return self.ledger.sites[record.tag // KINDS & self.ledger.site_mask].size

    def run_repeat(self, record: pointer[Record], most: i64) -> i64:
        """Begins or resumes the loop, and says how many of its accesses ran."""
        if not self.repeat.remaining:
            self.repeat.begin(record)
        before = self.repeat.remaining
        done: i64 = 0
        while self.repeat.remaining and done < most:
            if not self.repeat.run(most - done):
                end = self.repeat.expand(most - done)
                self.run_plain(self.repeat.expansion, end)
            done = before - self.repeat.remaining
        if self.patterns is not None:
            self.patterns.observe_loop(record, done, self.space.key, self.ledger.site_count)
        return done

    def run_masked(self, prefix: pointer[Record]) -> status:
        access, element = prefix + 1, prefix.tag // KINDS or 1
        lanes = self.size_of(access) // element
        mask = prefix.value if lanes >= 64 else prefix.value & (cast(u64, 1) << lanes) - 1
        if not mask:
            return 0
        if prefix.tag % KINDS == PACKED:
            return self.access(access.tag, access.value, count_bits(mask) * element)
        first, last = lowest_bit(mask), highest_bit(mask)
        return self.access(access.tag, access.value + first * element, (last - first + 1) * element)

    def run_string(self, prefix: pointer[Record]) -> status:
        """One access for each line of each string, a line of each in turn."""
        moved: i64 = prefix.value - prefix[1].value
        length: u64 = max(moved, -moved)
        line_size = self.core.line_size
        if not 0 < length < ADDRESS_LIMIT:
            return 0
        step: u64
        operand: u64
        for step in range(length // line_size + 2):
            for operand in range(prefix.tag // KINDS):
                access = prefix + 1 + operand
                start = access.value
                if moved > 0:
                    line = (start & -line_size) + step * line_size
                else:
                    start += self.size_of(access) - length
                    line = (start + length - 1 & -line_size) - step * line_size
                low, high = max(line, start), min(line + line_size, start + length)
                if low < high:
                    self.access(access.tag, low, high - low)
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def slot_of(record: pointer[Record], slots: pointer[Slot], tag_mask: u64) -> pointer[Slot]:
    offset = (record.tag & tag_mask) * (sizeof(Slot) // KINDS)
    return cast(pointer[Slot], cast(p_u8, slots) + offset)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def point_marks(slot: pointer[Slot], front: pointer[Front]) -> cython.void:
    stores: cython.bint = slot.weight >= ONE_STORE
    slot.marks = cast(p_u8, front.lines.dirty) if stores else cast(p_u8, front.pages.dirty)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def complete(slot: pointer[Slot], way: u64) -> u32:
    """Counts an access whose line is in that way, and returns its weight."""
    slot.marks[way] = True
    slot.count += 1
    return slot.weight


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def followers(record: pointer[Record]) -> u64:
    kind = record.tag % KINDS
    if kind in (LANES, STRING):
        return record.tag // KINDS
    return kind in (MASKED, PACKED, ALLOCATE)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_whole(record: pointer[Record], end: pointer[Record]) -> cython.bint:
    """Whether the record is for the model, and all that belong to it have come."""
    return record.tag % KINDS != CONTROL and followers(record) < cast(u64, end - record)
