# cython: infer_types=True
"""Runs one thread's records through the model."""

from __future__ import annotations

import cython
from cython import cast, pointer
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    ALLOCATE,
    CALL,
    CONTROL,
    ENTER,
    FREE,
    LANES,
    LOAD,
    MASKED,
    MODIFY,
    PACKED,
    PREFETCH,
    RETURN,
    STORE,
    STREAM,
    STRING,
    TICK,
    Record,
    Totals,
    count_bits,
    divides,
    highest_bit,
    hint_of,
    i64,
    lowest_bit,
    rarely,
    status,
    u64,
)

from whymiss.events.sites import Sites
from whymiss.simulate.caches import Core
from whymiss.simulate.layouts import Layouts
from whymiss.simulate.ledger import Ledger
from whymiss.simulate.results import Tally
from whymiss.simulate.space import AddressSpace
from whymiss.simulate.stack import CallStack

KINDS = cython.declare(cython.const[u64], 16)  # a tag is operand x KINDS + kind
ONE_STORE = cython.declare(cython.const[u64], 0x1_0000_0000)  # in a slot's weight
MAX_BATCH = cython.declare(cython.const[u64], 1 << 30)  # so that weights can be summed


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
    ) -> None:
        self.process: int = process
        self.number: int = number
        self.space: AddressSpace = space
        self.core: Core = core
        self.sites: Sites = sites
        self.stack: CallStack = CallStack(layouts, space.guard_memory)
        self.ledger: Ledger = Ledger(space, self.stack, sites.table.ctypes.data, columns)
        self.final_tally: Tally | None = None

    @property
    def loads(self) -> int:
        return self.stack.totals.loads

    @property
    def stores(self) -> int:
        return self.stack.totals.stores

    @property
    def clock(self) -> int:
        """The thread's memory time so far, in cycles."""
        latencies = self.core.cache.latencies
        hits = self.loads * latencies[LOAD] + self.stores * latencies[STORE]
        return hits + self.stack.totals.delay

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
        """Keeps the counts and frees the rest."""
        self.final_tally = self.tally()
        self.space.remove_stack(self.stack)
        self.stack.reset()
        self.ledger = Ledger(self.space, self.stack, 0, 0)

    def tally(self) -> Tally:
        if self.final_tally is not None:
            return self.final_tally
        return Tally(self.process, self.number, *self.ledger.read(), self.stack.inclusive())

    def run(self, address: u64, count: u64) -> int:
        """Consumes records up to the first CONTROL or incomplete group, and says how many."""
        if self.final_tally is not None:
            raise ValueError("the thread has finished")
        self.ledger.resume(len(self.sites.addresses))
        self.stack.resume(len(self.sites.functions))
        self.core.resume(self.space.seen)
        with cython.nogil:
            done = self.consume(cast(pointer[Record], address), min(count, MAX_BATCH))
        return done

    def consume(self, records: pointer[Record], count: u64) -> i64:
        record, end = records, records + count
        while record < end:
            kind, operand = record.tag % KINDS, record.tag // KINDS
            if kind <= RETURN or kind == ENTER:
                record = self.run_plain(record, end)
                continue
            followers: u64 = 0
            if kind in (LANES, STRING):
                followers = operand
            elif kind in (MASKED, PACKED, ALLOCATE):
                followers = 1
            if kind == CONTROL or followers >= cast(u64, end - record):
                break

            if kind <= PREFETCH:
                self.access(record.tag, record.value, self.size_of(record))
            elif kind == LANES:
                lane: u64
                for lane in range(operand):
                    if lane < 64 and record.value >> lane & 1:
                        access = record + 1 + lane
                        self.access(access.tag, access.value, self.size_of(access))
            elif kind in (MASKED, PACKED):
                self.run_masked(record)
            elif kind == STRING:
                self.run_string(record)
            elif kind == ALLOCATE:
                self.space.allocate(record.value, record[1].value, self.stack)
            elif kind == FREE:
                self.space.heap.free(record.value)
            record += 1 + followers
        return record - records

    def run_plain(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        """The hot loop, for as long as there are only ordinary accesses, calls and returns.

        The short path is for an access within the block that its site last touched, which hits
        both L1 and the first TLB.
        """
        slots, site_mask = self.ledger.slots, self.ledger.site_mask
        guards, space_key = self.space.guards, self.space.key
        path = self.core.shortcut
        clock = self.core.cache.sets.clock
        totals = cython.address(self.stack.totals)
        now = clock[0]
        weights: u64 = 0
        while record < end:
            address = record.value
            kind, site = record.tag % KINDS, record.tag // KINDS & site_mask
            if rarely(kind > RETURN):
                if kind != ENTER:
                    break
                weights = flush(weights, totals)
                self.stack.enter(address, record.tag // KINDS)
                record += 1
                continue

            slot = slots + site
            distance = address - guards[slot.guard] - slot.first
            if rarely(distance >= slot.reach or not divides(slot.reciprocal, distance)):
                if distance < slot.room and divides(slot.reciprocal, distance):
                    slot.reach = distance + 1
                else:
                    address %= ADDRESS_LIMIT
                    self.bind(site, kind, address)
            weights += slot.weight

            key = address + space_key
            way: u64 = path.hints[hint_of(key)]
            page: u64 = path.translations[way]
            if rarely(
                key - path.tags[way] >= slot.fit or key - path.page_tags[page] >= path.page_size
            ):
                clock[0] = now
                self.simulate(site, kind, address, self.ledger.sites[site].size)
                now = clock[0]
            else:
                now += TICK
                path.used[way] = path.page_used[page] = now
                slot.marks[way] = True
            slot.count += 1

            if rarely(kind >= CALL):
                weights = flush(weights, totals)
                if kind == CALL:
                    self.stack.call(address, site)
                else:
                    self.stack.leave(address)
            record += 1
        clock[0] = now
        flush(weights, totals)
        return record

    def bind(self, site: u64, kind: u64, address: u64) -> status:
        slot = self.ledger.slots + site
        if rarely(not slot.row):
            if not 0 < site < self.ledger.site_count:
                raise ValueError("a record names a site that does not exist")
            loads = kind in (LOAD, MODIFY, RETURN)
            stores = kind in (STORE, MODIFY, CALL, STREAM)
            slot.weight = loads + stores * ONE_STORE
            slot.marks = self.core.cache.sets.dirty if stores else self.core.unread
            size: u64 = self.ledger.sites[site].size or 1
            line_size = self.core.cache.line_size
            if size <= line_size and not (stores and self.core.cache.through):
                slot.fit = line_size - size + 1
        return self.ledger.bind(site, kind, address)

    def simulate(self, site: u64, kind: u64, address: u64, size: u64) -> status:
        """The long path, for a site whose slot is bound to the address."""
        slot = self.ledger.slots + site
        key, size = address + self.space.key, size or 1
        if rarely(kind == PREFETCH):  # its misses are nobody's, like row 0
            unwanted = cython.declare(Totals)
            return self.core.access(key, 1, kind, self.ledger.costs, cython.address(unwanted))
        if kind in (CALL, RETURN):
            kind = STORE if kind == CALL else LOAD
        costs = self.ledger.costs + slot.row * self.ledger.columns
        return self.core.access(key, size, kind, costs, cython.address(self.stack.totals))

    def access(self, tag: u64, address: u64, size: u64) -> status:
        """Any one access, without the short path."""
        kind, site = tag % KINDS, tag // KINDS & self.ledger.site_mask
        if kind > PREFETCH:
            raise ValueError("a prefix is not followed by accesses")
        address %= ADDRESS_LIMIT
        self.bind(site, kind, address)
        self.simulate(site, kind, address, size)
        slot = self.ledger.slots + site
        slot.count += 1
        flush(slot.weight, cython.address(self.stack.totals))
        return 0

    def size_of(self, record: pointer[Record]) -> u64:
        return self.ledger.sites[record.tag // KINDS & self.ledger.site_mask].size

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
        line_size = self.core.cache.line_size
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
def flush(weights: u64, totals: pointer[Totals]) -> u64:
    """Adds a sum of weights to the totals, and returns 0 to start the next sum."""
    totals.loads += weights % ONE_STORE
    totals.stores += weights // ONE_STORE
    return 0
