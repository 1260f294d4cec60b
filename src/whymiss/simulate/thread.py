# cython: infer_types=True
"""Runs one thread's records through the model."""

from __future__ import annotations

from collections.abc import Callable

import cython
from cython import NULL, cast, pointer
from cython.cimports.whymiss.simulate.bus.accounts import IO_READ, IO_WRITE
from cython.cimports.whymiss.simulate.coherence import mode_of
from cython.cimports.whymiss.simulate.front import LINE
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    ALLOCATE,
    CONTROL,
    ENTER,
    FREE,
    KINDS,
    LANES,
    LOAD,
    MASKED,
    MAX_REPEATED,
    MODIFY,
    PACKED,
    REPEAT,
    RETURN,
    STORE,
    STRING,
    Context,
    Location,
    Record,
    Site,
    Totals,
    i64,
    rarely,
    status,
    u64,
)
from cython.cimports.whymiss.simulate.switchboard import ON_ALLOCATE, ON_FREE
from cython.cimports.whymiss.simulate.tap import (
    BUFFER_FILLED,
    BUFFER_READ,
    CALLEE,
    CALLER,
    DETAILS,
    NO_FRAMES,
    POOL_FREE,
)

from whymiss.events.records import Detail
from whymiss.events.sites import Sites
from whymiss.simulate.accessor import Accessor
from whymiss.simulate.bus.interface import BusInterface
from whymiss.simulate.bus.source import Source
from whymiss.simulate.coherence import Agent, Distances
from whymiss.simulate.containers import Sparse
from whymiss.simulate.core import Core
from whymiss.simulate.counting import Counter
from whymiss.simulate.diverter import Diverter
from whymiss.simulate.groups import Groups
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
from whymiss.simulate.tapper import Tapper
from whymiss.simulate.timekeeper import Timekeeper
from whymiss.simulate.timeline import Timeline

MAX_BATCH = cython.declare(cython.const[u64], 0xFFFF)  # records whose weights can be summed
SAMPLES = cython.declare(cython.const[u64], 16)  # accesses in a row
SAMPLING_PERIOD = cython.declare(cython.const[u64], 2048)  # accesses, at least
STINT = cython.declare(cython.const[i64], 4096)  # accesses, whose requests are timed together
BRIEF_BLOCKS = cython.declare(u64, Detail.BRIEF_BLOCKS)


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
        self.accessor: Accessor = Accessor(self.ledger, self.agent)
        self.groups: Groups = Groups(self.accessor)
        self.repeat: Repeat = Repeat(self.ledger, self.agent)
        self.counter: Counter = Counter(self.stack)
        self.only_counts: cython.bint = False
        self.unmeasured: Totals  # what it did while paused
        self.patterns: Patterns | None = None
        self.sampler: Sampler = cast(Sampler, None)  # these two, unless it is to keep_history()
        self.timekeeper: Timekeeper = cast(Timekeeper, None)
        self.tap: Tap = cast(Tap, None)  # these two, unless it is to connect() to probes
        self.tapper: Tapper = cast(Tapper, None)
        self.bus: BusInterface = cast(BusInterface, None)  # these two, unless it is to join_bus()
        self.source: Source = cast(Source, None)
        self.loops: u64 = 0  # the REPEAT records that consume() has finished
        self.on_finish: Callable[[Thread], None] = on_finish
        self.is_finished: cython.bint = False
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
        self.repeat.core = self.ledger.core = core
        self.ledger.line_size, self.ledger.writes_through = core.line_size, core.writes_through
        self.context.node = core.node
        self.agent.move_to(core)
        self.context.directory = cast(cython.p_void, self.agent.directory)
        self.context.core = self.agent.number
        self.accessor.move_to(core)
        self.seen: list[Sparse] = [self.space.seen[cache] for cache in core.caches()]
        for level, seen in enumerate(self.seen):
            self.context.seen[level] = cast(cython.p_void, seen)

    def keep_history(self, reservoir: Reservoir, timeline: Timeline, cpu: int) -> None:
        """From now on, and again after each move, since a core does not know its CPUs."""
        if self.sampler is None:
            self.sampler = Sampler(reservoir, self.agent)
            self.timekeeper = Timekeeper(timeline, self.ledger, self.process, self.number)
            self.accessor.sampler, self.accessor.timekeeper = self.sampler, self.timekeeper
        self.sampler.move_to(cpu)
        self.timekeeper.move_to(self.core, cpu)

    def connect(self, board: Switchboard, has_caches: bool) -> None:
        self.tap = Tap(board, self.ledger, self.process, self.number)
        self.tapper = self.groups.tapper = Tapper(self.accessor, self.tap, has_caches)
        self.repeat.has_caches = has_caches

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
        return self.accessor.cycles()

    def wait_until(self, clock: u64) -> None:
        self.accessor.waited += clock - min(clock, self.cycles())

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
            self.timekeeper.close(self.cycles() - self.accessor.waited)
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
        if self.core.marks != NULL:
            self.core.marks.arrears = self.stack.arrears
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
        self.bus.resume(self.source, self.cycles() + self.delay)
        done: i64 = 0
        try:
            while done < most and self.can_advance():
                stint: i64 = min(most - done, STINT)
                is_sampled: cython.bint = self.sampler is not None
                done += self.consume_in_bursts(stint) if is_sampled else self.consume(stint)
                self.settle(done < most and self.can_advance())
                if is_sampled:
                    self.timekeeper.suspend()
        finally:
            self.bus.arbiter.relay.wait()
        return done

    def settle(self, may_lag: cython.bint) -> status:
        """Hands its requests to the bus, and waits for as long as earlier ones have held it up."""
        self.core.drain()
        self.accessor.waited += self.bus.settle(self.cycles() + self.delay, may_lag)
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
                self.settle(False)
            middle: u64 = address + LINE // 2
            if not found.start <= middle < found.end:
                self.space.locate(middle, cython.address(site), self.stack, cython.address(found))
            self.bus.transfer(address + self.space.key, LINE, cause, found.object, self.core.node)
        return self.settle(False)

    def consume_in_bursts(self, most: i64) -> i64:
        """Stops where consume() would, but examines the bursts that the sampler has drawn.

        A trace may spell a loop otherwise than the live program did, so a REPEAT is no step.
        """
        self.timekeeper.resume(self.cycles(), self.accessor.waited)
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
            self.accessor.is_examining = True  # it begins the sample, once it knows the row
            if kind <= MODIFY and self.tap is None:
                site = record.tag // KINDS & self.ledger.site_mask
                self.accessor.run_access(site, record, stop, mode_of(self.agent))
            else:
                self.run_plain(record, stop)
            self.accessor.end_sample(self.sampler.plain.odds)
        self.sampler.skip(stop - record)
        return stop

    def consume(self, most: i64) -> i64:
        done: i64 = 0
        while self.record != self.end and done < most:
            record = self.record
            kind = record.tag % KINDS
            if kind <= RETURN or kind == ENTER:
                stretch: i64 = min(self.end - record, most - done, cast(i64, MAX_BATCH))
                self.record = self.run_plain(record, record + stretch)
                done += self.record - record
                continue
            if not is_whole(record, self.end):
                break

            if kind <= STRING:
                self.groups.run(record)
            elif kind == REPEAT:
                done += self.run_repeat(record, most - done)
                if self.repeat.remaining:
                    break
                self.loops += 1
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
        self.accessor.waited += (self.unmeasured.loads - loads) * self.core.latencies[LOAD]
        self.accessor.waited += (self.unmeasured.stores - stores) * self.core.latencies[STORE]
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
                site = operand // DETAILS & self.ledger.site_mask
                return self.stack.call(record.value, site, NULL)
            if detail == CALLEE:
                return self.stack.enter(record.value, operand // DETAILS, NULL)
            self.stack.leave(self.stack.high - 1, NULL)
        elif detail == BRIEF_BLOCKS:
            with cython.gil:
                self.space.count_brief_blocks(self.stack, operand // DETAILS, record.value)
        elif detail in (BUFFER_READ, BUFFER_FILLED) and self.bus is not None:
            return 0 if self.only_counts else self.carry(record)
        return 0

    def run_plain(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        if rarely(self.tap is not None):
            return self.tapper.run_plain(record, end)
        return self.accessor.run_plain(record, end)

    def tap_heap(self, record: pointer[Record]) -> status:
        if record.tag % KINDS == ALLOCATE:
            self.track_heap(record)
            return self.tap.heap(ON_ALLOCATE, record.value)
        if self.tap.take(record):
            return 0
        if record.tag // KINDS % DETAILS in (0, POOL_FREE):
            self.tap.heap(ON_FREE, record.value)
        return self.track_heap(record)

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
