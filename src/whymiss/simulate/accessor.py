# cython: infer_types=True
"""Runs a thread's plain accesses, calls and returns. The hot loop is here."""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.coherence import is_trapped, mode_of, try_fetch
from cython.cimports.whymiss.simulate.front import LINE, hit, is_bound
from cython.cimports.whymiss.simulate.heap import small_cell
from cython.cimports.whymiss.simulate.marks import MARKS, Marks
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    ANY_PAGES,
    CALL,
    ENTER,
    KINDS,
    LOAD,
    MODIFY,
    ONE_STORE,
    PREFETCH,
    RETURN,
    SEVERAL_CORES,
    SMALL_PAGES,
    STORE,
    STREAM,
    TICK,
    Front,
    Record,
    Slot,
    Totals,
    i64,
    opaque,
    p_u8,
    prefetch,
    rarely,
    status,
    u32,
    u64,
)

from whymiss.simulate.coherence import Agent
from whymiss.simulate.core import Core
from whymiss.simulate.ledger import Ledger
from whymiss.simulate.sampler import Sampler
from whymiss.simulate.space import AddressSpace
from whymiss.simulate.stack import CallStack
from whymiss.simulate.timekeeper import Timekeeper

LOOK_AHEAD = cython.declare(cython.const[u64], 24)  # records
FETCH_AHEAD = cython.declare(cython.const[u64], 96)  # records; they are in another core's cache
DEEPEST = cython.declare(cython.const[u64], 256)  # frames, for whose marks there is sure to be room


class Accessor:
    def __init__(self, ledger: Ledger, agent: Agent) -> None:
        self.ledger: Ledger = ledger
        self.space: AddressSpace = ledger.space
        self.stack: CallStack = ledger.stack
        self.agent: Agent = agent
        self.core: Core
        self.sampler: Sampler = cast(Sampler, None)  # these two, unless history is kept
        self.timekeeper: Timekeeper = cast(Timekeeper, None)
        self.is_examining: cython.bint = False  # the next access is for the sampler
        self.waited: u64 = 0  # cycles
        self.looked_ahead: pointer[Record] = NULL

    def move_to(self, core: Core) -> None:
        self.core = core
        for row in range(cast(u64, 1), self.ledger.row_count):
            point_marks(self.ledger.slots + self.ledger.rows[row].site, core.front)

    def cycles(self) -> u64:
        totals: pointer[Totals] = cython.address(self.stack.totals)
        latencies = self.core.latencies
        hits = totals.loads * latencies[LOAD] + totals.stores * latencies[STORE]
        return hits + totals.delay + self.waited

    def run_plain(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        """Runs for as long as there are only ordinary accesses, calls and returns."""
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
            is_entered: cython.bint = kind == CALL and record != end and record.tag % KINDS == ENTER
            if is_entered and record.value == address:
                self.stack.call_into(address, operand, record.tag // KINDS, self.marks())
                record += 1
            elif kind >= CALL:
                self.follow(kind, operand, address)

    def follow(self, kind: u64, operand: u64, address: u64) -> status:
        """Tells the stack of a call, an entry or a return."""
        marks = self.marks()
        if kind == RETURN:
            self.stack.leave(address, marks)
        elif kind == ENTER:
            self.stack.enter(address, operand, marks)
        else:
            self.stack.call(address, operand, marks)
        return 0

    def marks(self) -> pointer[Marks]:
        """With room for one event. Or else it brings the totals up to date, and returns NULL."""
        marks, front = self.core.marks, self.core.front
        if rarely(marks == NULL or self.stack.depth >= DEEPEST):
            if front.miss != front.misses or front.page_miss != front.page_misses:
                self.core.drain()
            return cast(pointer[Marks], NULL)
        if rarely(marks.count >= MARKS - DEEPEST):
            self.core.submit()
        return marks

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
                prefetch(record + FETCH_AHEAD)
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

    def skim_only(
        self, record: pointer[Record], end: pointer[Record], mode: u64
    ) -> pointer[Record]:
        """For other modules, which cannot compile skim() for one mode."""
        if mode == SEVERAL_CORES:
            return self.skim(record, end, SEVERAL_CORES)
        return self.skim(record, end, ANY_PAGES)

    def run_each(self, record: pointer[Record], end: pointer[Record], mode: u64) -> pointer[Record]:
        """For plain accesses that probes watch, and that skim() would therefore stop at."""
        while record != end:
            self.run_access(record.tag // KINDS & self.ledger.site_mask, record, end, mode)
            record += 1
        return end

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

    def look_ahead(self, record: pointer[Record], end: pointer[Record]) -> None:
        """A site that hops among many blocks would wait for the host's memory at each of them."""
        ahead = record + 1
        if record < self.looked_ahead <= end:
            ahead = self.looked_ahead
        self.looked_ahead = record + min(cast(u64, end - record), LOOK_AHEAD)
        while ahead < self.looked_ahead:
            if self.ledger.bindings[ahead.tag // KINDS & self.ledger.site_mask].small_object:
                prefetch(small_cell(self.space.heap, ahead.value))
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

    def size_of(self, record: pointer[Record]) -> u64:
        return self.ledger.sites[record.tag // KINDS & self.ledger.site_mask].size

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
