# cython: infer_types=True
"""A thread's rows: one for each site, caller and object."""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.containers import look_up
from cython.cimports.whymiss.simulate.heap import find_small
from cython.cimports.whymiss.simulate.native import (
    BLOCK_GUARD,
    CALL_GUARD,
    CHARGE_CALLER,
    FROM_NOTHING,
    GOLDEN,
    NUMBER,
    ONE_STORE,
    SMALL_BLOCK,
    Binding,
    Block,
    Location,
    Row,
    Site,
    Slot,
    block_guard,
    divides,
    i64,
    p_u32,
    p_u64,
    rarely,
    status,
    u32,
    u64,
)
from cython.cimports.whymiss.simulate.remap import concerns

from whymiss.simulate.containers import Buffer, Table
from whymiss.simulate.core import Core
from whymiss.simulate.remap import Remap
from whymiss.simulate.space import AddressSpace
from whymiss.simulate.stack import CallStack

ROW_HINT_BITS = cython.declare(cython.const[u64], 15)


class Ledger:
    """Each site has a slot, bound to the row and block that it last touched. Row 0 is none."""

    def __init__(self, space: AddressSpace, stack: CallStack, sites: u64, columns: u64) -> None:
        self.space: AddressSpace = space
        self.remap: Remap = space.remap
        self.is_remapped: cython.bint = space.remap is not None
        self.stack: CallStack = stack
        self.core: Core
        self.line_size: u64 = 0  # these two are the core's
        self.writes_through: cython.bint = False
        self.sites: pointer[Site] = cast(pointer[Site], sites)
        self.site_count: u64 = 0
        self.site_mask: u64 = 0
        self.slot_memory: Buffer = Buffer()
        self.slots: pointer[Slot] = NULL
        self.binding_memory: Buffer = Buffer()
        self.bindings: pointer[Binding] = NULL
        self.row_numbers: Table = Table()
        # The few rows in use would be scattered through that table, far beyond the host's cache.
        self.hint_memory: Buffer = Buffer(sizeof(u32) << ROW_HINT_BITS)
        self.row_hints: p_u32 = cast(p_u32, self.hint_memory.data)
        self.row_count: u64 = 1
        self.row_memory: Buffer = Buffer()
        self.row_memory.use_huge_pages()
        self.rows: pointer[Row] = cast(pointer[Row], self.row_memory.data)
        self.columns: u64 = columns
        self.cost_memory: Buffer = Buffer()
        self.cost_memory.use_huge_pages()
        self.costs: p_u64 = cast(p_u64, self.cost_memory.data)
        self.tags: Buffer = cast(Buffer, None)  # if there is a Tap: a slot's tag, by row

    def resume(self, site_count: u64) -> status:
        """Makes room for the sites translated since. The mask keeps a bad record in bounds."""
        self.site_count = site_count
        while self.site_mask < site_count:
            self.site_mask = self.site_mask * 2 + 1
        count = self.site_mask + 1
        self.slots = cast(pointer[Slot], self.slot_memory.reserve(count * sizeof(Slot)))
        self.bindings = cast(pointer[Binding], self.binding_memory.reserve(count * sizeof(Binding)))
        return 0

    def hop(self, site: u64, address: u64) -> cython.bint:
        """Moves the slot if the address is in another small block of the same size and object.

        That is what a walk over a list or tree does at each step.
        """
        slot, binding = self.slots + site, self.bindings + site
        block = cython.declare(Block)
        if not find_small(self.space.heap, address, cython.address(block)):
            return False
        if block.size != binding.size or block.object != binding.small_object:
            return False
        slot.guard = block_guard(block.start)
        start = block.start - self.space.guards[slot.guard]
        slot.first += start - binding.start
        binding.start = binding.base = start
        return True

    def bind(self, site: u64, kind: u64, address: u64) -> status:
        """Points the site's slot at the row for this address, and adds the offset to that row."""
        slot, binding = self.slots + site, self.bindings + site
        self.settle(slot, binding)
        if address - self.space.guards[slot.guard] - binding.start >= binding.size:
            self.move(site, kind, address)
        row = self.rows + binding.row
        slot.reciprocal = row.reciprocal
        if row.offsets == FROM_NOTHING:
            slot.first, slot.reach, slot.room = binding.start, binding.size, binding.size
            return 0
        offset: i64 = address - self.space.guards[slot.guard] - binding.base
        distance: u64 = offset - row.low
        if rarely(
            distance > cast(u64, row.high - row.low) or not divides(row.reciprocal, distance)
        ):
            include(row, offset)
            slot.reciprocal = row.reciprocal
        low: i64 = row.low
        if rarely(low < cast(i64, binding.start - binding.base)):  # the range is part of an object
            low = offset
        slot.first = binding.base + low
        room = binding.start + binding.size - slot.first if binding.size else 0
        slot.reach = min(cast(u64, row.high - low + 1), room)
        slot.room = room * (row.step != 0)
        return 0

    def move(self, site: u64, kind: u64, address: u64) -> status:
        """Finds the block and the row for an address that is beyond the site's last block."""
        slot, binding = self.slots + site, self.bindings + site
        found = cython.declare(Location)
        self.space.locate(address, self.sites + site, self.stack, cython.address(found))
        caller: u64 = 0
        if self.sites[site].flags & CHARGE_CALLER:
            caller, found.guard = self.stack.caller(self.sites), CALL_GUARD
        guard = self.space.guards[found.guard]
        slot.guard = found.guard
        binding.start, binding.base = found.start - guard, found.base - guard
        binding.size = found.end - min(found.start, found.end)
        is_small: cython.bint = (found.guard >= BLOCK_GUARD) & (binding.size < SMALL_BLOCK)
        binding.small_object = found.object * is_small
        if rarely(self.is_remapped):
            self.heed_changes(site, address, found.object)

        key: u64 = (cast(u64, found.object) << 26 | site << 2 | found.offsets) ^ caller * GOLDEN
        hint = self.row_hints + (key * GOLDEN >> 64 - ROW_HINT_BITS)
        if rarely(self.rows[hint[0]].key != key):
            hint[0] = look_up(self.row_numbers, key)
            if not hint[0]:
                hint[0] = self.add_row(key, site, kind, caller, cython.address(found))
                self.rows[hint[0]].low = self.rows[hint[0]].high = address - found.base
        number: u64 = hint[0]
        binding.row, slot.row = number, number * self.columns
        if rarely(self.tags is not None):
            slot.tag = cast(p_u32, self.tags.reserve((number + 1) * sizeof(u32)))[number]
        return 0

    def fit(self, site: u64) -> u64:
        """Offsets in a line below this one let the site's accesses take the short path."""
        size: u64 = self.sites[site].size or 1
        if size > self.line_size or (self.writes_through and self.slots[site].weight >= ONE_STORE):
            return 0
        return self.line_size - size + 1

    def heed_changes(self, site: u64, address: u64, object: u64) -> status:
        """Only the agent can follow a block that has moved, so the short path is shut to it."""
        self.slots[site].fit = self.fit(site)
        if concerns(self.remap, object):
            self.bindings[site].small_object = 0  # a hop would not come this way
            if self.remap.find(address).shuffle != NULL:
                self.slots[site].fit = 0
        return 0

    def add_row(self, key: u64, site: u64, kind: u64, caller: u64, found: pointer[Location]) -> i64:
        number = self.row_count
        row_bytes, cost_bytes = (number + 1) * sizeof(Row), (number + 1) * self.columns * 8
        if row_bytes > self.row_memory.size or cost_bytes > self.cost_memory.size:
            self.core.drain()  # another host thread may be using what is about to move
        self.rows = cast(pointer[Row], self.row_memory.reserve(row_bytes))
        self.costs = cast(p_u64, self.cost_memory.reserve(cost_bytes))
        self.row_numbers.put(key, number)
        self.row_count += 1
        self.costs[number * self.columns + NUMBER] = number
        row = self.rows + number
        row.key, row.site, row.kind, row.caller = key, site, kind, caller
        row.object, row.offsets = found.object, found.offsets
        return number

    def settle(self, slot: pointer[Slot], binding: pointer[Binding]) -> None:
        """Moves what the slot has gathered into its row."""
        row = self.rows + binding.row
        row.count += slot.count
        slot.count = 0
        if slot.reach:
            row.high = max(row.high, cast(i64, slot.first - binding.base + slot.reach - 1))

    def read(self) -> tuple[bytes, bytes]:
        """The rows and their costs, with row 0."""
        for index in range(cast(u64, 1), self.row_count):
            site = self.rows[index].site
            self.settle(self.slots + site, self.bindings + site)
        return (
            self.row_memory.read(self.row_count * sizeof(Row)),
            self.cost_memory.read(self.row_count * self.columns * 8),
        )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def include(row: pointer[Row], offset: i64) -> cython.void:
    """Widens the row's grid of offsets, and makes it finer, until it has this one."""
    distance: u64 = max(offset - row.low, row.low - offset)
    if distance and not (row.step and divides(row.reciprocal, distance)):
        step = row.step
        while distance:
            step, distance = distance, step % distance
        row.step, row.reciprocal = step, cast(u64, -1) // step + 1
    row.low, row.high = min(row.low, offset), max(row.high, offset)
