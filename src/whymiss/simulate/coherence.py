# cython: infer_types=True
"""Keeps the caches of an address space's threads coherent, and judges the misses that causes.

Hits stay in the hot loop unless they touch a trap: each way of L1 has a mask of the bytes whose
loads the agent must see, and one for stores. A line that only one core uses has none.
"""

from __future__ import annotations

import cython
from cython import cast, pointer
from cython.cimports.libc.string import memcpy
from cython.cimports.whymiss.simulate.directory import SHARED, SHARER_BITS, TRACKED, sharer_bit
from cython.cimports.whymiss.simulate.native import (
    CACHE_COSTS,
    COHERENCE,
    COLD,
    DELAY,
    FALSE_SHARING,
    MISSES,
    NUMBER,
    PREFETCH,
    SAMPLED,
    SAMPLED_CONFLICTS,
    STORE,
    TRUE_SHARING,
    CacheCosts,
    Line,
    Loss,
    Use,
    i64,
    lowest_bit,
    p_u16,
    p_u64,
    status,
    u64,
)
from cython.cimports.whymiss.simulate.sharing import ACTUAL, bytes_of

from whymiss.machine import description
from whymiss.simulate.core import Core, Port
from whymiss.simulate.directory import Directory
from whymiss.simulate.ledger import Ledger
from whymiss.simulate.sharing import Sharing

EVERY_BYTE = cython.declare(cython.const[u64], 0xFFFF_FFFF_FFFF_FFFF)
CREDIT = cython.declare(cython.const[u64], 256)  # accesses listed after a line's last miss
HOT = cython.declare(cython.const[u64], 2)  # contended misses on a line


class Distances:
    """Latencies, by the number of levels that are missed or that two cores do not share."""

    def __init__(self, machine: description.Machine, column: int) -> None:
        memory = machine.memory
        self.line_size: u64 = machine.caches[0].line
        self.levels: u64 = len(machine.caches)
        self.column: u64 = column  # of L1's costs
        self.remote: u64 = memory.remote_latency
        self.loads: p_u64
        self.stores: p_u64
        self.transfers: p_u64
        for level, cache in enumerate(machine.caches):
            self.loads[level], self.stores[level] = cache.latency, cache.store_latency
            # The request goes down to the common cache, up to the holder, and back the same way.
            self.transfers[level] = min(2 * cache.latency, memory.latency)
        last = self.levels
        self.loads[last] = self.stores[last] = self.transfers[last] = memory.latency


class Agent(Port):
    """Stands between a thread and its core. A line here is the longest that any level has."""

    def __init__(
        self, process: int, thread: int, ledger: Ledger, sharing: Sharing, distances: Distances
    ) -> None:
        super().__init__(distances.line_size)
        self.process: u64 = process
        self.thread: u64 = thread
        self.ledger: Ledger = ledger
        if ledger.space.directory is None:
            ledger.space.directory = Directory(sharing.line_size)
        self.directory: Directory = ledger.space.directory
        self.sharing: Sharing = sharing
        self.distances: Distances = distances
        self.is_contended: cython.bint = False
        self.last_use: Use
        self.last_row: u64 = 0
        self.last_user: u64 = 0
        self.transfers: u64 = 0  # lines that came from another core's cache

    def move_to(self, core: Core) -> None:
        self.core: Core = core
        space = self.ledger.space
        self.number: u64 = self.directory.join(core, space.key, space.seen)
        self.bit: u64 = sharer_bit(self.number)

    def run(self, key: u64, size: u64, kind: u64, row: u64) -> status:
        if self.directory.is_active:
            return self.access(key, size, kind, row)
        return self.core.access(key, size, kind, row)

    def visit(
        self, key: u64, size: u64, kind: u64, row: u64, has_missed: cython.bint
    ) -> cython.bint:
        cell = self.directory.cell(key)
        if not cell[0]:
            cell[0] = self.number
        if cell[0] == self.number:
            missed = self.core.visit(key, size, kind, row, has_missed)
        else:
            self.core.finish_prefetches()
            missed = self.negotiate(cell, key, size, kind, row, has_missed)
        self.set_traps(cell, key)
        return missed

    def stream(self, key: u64, size: u64, row: u64) -> status:
        cell = self.directory.cell(key)
        if cell[0] and cell[0] != self.number:
            self.core.finish_prefetches()
        if cell[0] & TRACKED:
            link = self.directory.link(self.directory.track(key), self.number)
            if link[0]:
                self.directory.remove_loss(link)
        self.claim(cell, key, size, row)
        self.core.trap(key & -self.directory.line_size, self.directory.line_size)
        return self.core.stream(key, size, row)

    def negotiate(
        self, cell: p_u16, key: u64, size: u64, kind: u64, row: u64, has_missed: cython.bint
    ) -> cython.bint:
        """An access to a line that other cores have used."""
        self.directory.make_room()
        supplier: u64 = 0 if cell[0] & SHARED else cell[0] & ~TRACKED
        was_lost: cython.bint = False
        if cell[0] & TRACKED:
            line = self.directory.track(key)
            loss = self.directory.link(line, self.number)[0]
            was_lost = loss != 0 and not self.directory.losses[loss].is_back
            if was_lost:
                supplier = line.writer
            self.judge(line, key, size, kind, row)
        supplier = self.holder(supplier, key)
        if kind == STORE:
            self.claim(cell, key, size, row)
        else:
            self.share(cell, key)
        if supplier or was_lost:
            return self.refetch(key, size, kind, row, has_missed, supplier, was_lost)
        return self.core.visit(key, size, kind, row, has_missed)

    def take_over(self, key: u64, stores: u64) -> cython.bint:
        """Does all that negotiate() would, if the line's other users have evicted it since.

        So go the edges of a partitioned array in every sweep. False if there is more to do.
        """
        self.core.finish_prefetches()
        cell = self.directory.cell(key)
        if cell[0] & TRACKED:
            return False
        if not cell[0] & SHARED:
            if self.holder(cell[0], key):
                return False
            if cell[0] and not stores:
                self.share(cell, key)
        elif stores:
            for number in range(cast(u64, 1), self.directory.core_count + 1):
                if cell[0] & sharer_bit(number) and self.holder(number, key):
                    return False
        if stores:
            cell[0] = self.number
        return True

    def holder(self, number: u64, key: u64) -> u64:
        """The number, if that core has the line in a cache that this one does not use. Else 0."""
        if not number or number == self.number:
            return 0
        other = self.directory.cores[number]
        levels = self.core.levels_apart(cast(Core, other))
        size = self.directory.line_size
        return number if cast(Core, other).holds(key & -size, size, levels) else 0

    def share(self, cell: p_u16, key: u64) -> status:
        owner: u64 = cell[0] & ~TRACKED
        if owner & SHARED:
            cell[0] |= self.bit
        elif owner != self.number:
            size = self.directory.line_size
            cast(Core, self.directory.cores[owner]).trap(key & -size, size)
            cell[0] = cell[0] & TRACKED | SHARED | sharer_bit(owner) | self.bit
        return 0

    def claim(self, cell: p_u16, key: u64, size: u64, row: u64) -> status:
        """Takes the line from all other cores, for a write."""
        holders: u64 = cell[0] & ~TRACKED
        cell[0] = cell[0] & TRACKED | self.number
        if holders & SHARED:
            holders -= SHARED
            while holders:
                number = lowest_bit(holders) + 1
                while number <= self.directory.core_count:
                    self.invalidate(cell, key, number)
                    number += SHARER_BITS
                holders &= holders - 1
        elif holders:
            self.invalidate(cell, key, holders)
        if cell[0] & TRACKED:
            line = self.directory.track(key)
            self.directory.note_write(
                line, self.number, bytes_of(key, size, self.directory.line_size)
            )
            self.describe(key, row, cython.address(line.last_write))
        return 0

    def invalidate(self, cell: p_u16, key: u64, number: u64) -> status:
        other, size = self.directory.cores[number], self.directory.line_size
        if number == self.number:
            return 0
        levels = self.core.levels_apart(cast(Core, other))
        if cast(Core, other).expel(key & -size, size, levels) & self.core.private_levels:
            cell[0] |= TRACKED
            line = self.directory.track(key)
            self.directory.add_loss(line, number, self.ledger.space.barriers)
            self.is_contended |= line.heat >= HOT
        return 0

    def refetch(
        self,
        key: u64,
        size: u64,
        kind: u64,
        row: u64,
        has_missed: cython.bint,
        supplier: u64,
        was_lost: cython.bint,
    ) -> cython.bint:
        """Runs the access on its own, to see which levels it misses, and corrects its costs."""
        levels = self.distances.levels
        row_costs = self.ledger.costs + row
        costs = row_costs + self.distances.column
        before = cython.declare(CacheCosts)
        self.core.drain()
        memcpy(before.counts, costs, levels * CACHE_COSTS * 8)
        self.core.dram.is_bypassed = supplier != 0
        missed = self.core.visit(key, size, kind, row, has_missed)
        self.core.drain()
        self.core.dram.is_bypassed = False

        depth: u64 = 0
        while depth < levels:
            new, old = costs + depth * CACHE_COSTS, before.counts + depth * CACHE_COSTS
            if new[MISSES] == old[MISSES]:
                break
            if was_lost and new[COLD] == old[COLD]:
                new[COHERENCE] += 1
                new[SAMPLED], new[SAMPLED_CONFLICTS] = old[SAMPLED], old[SAMPLED_CONFLICTS]
            depth += 1
        if not supplier or kind == PREFETCH:
            return missed
        other = self.directory.cores[supplier]
        apart = self.core.levels_apart(cast(Core, other))
        if depth >= apart:
            self.transfers += 1
            delay: i64 = self.distances.transfers[apart]
            if cast(Core, other).node != self.core.node:
                delay = self.distances.remote
            delay -= self.distances.stores[depth] if kind == STORE else self.distances.loads[depth]
            row_costs[DELAY] += delay
            totals = self.core.totals
            totals.delay += delay
        return missed

    def judge(self, line: pointer[Line], key: u64, size: u64, kind: u64, row: u64) -> status:
        """A miss on a lost line is false sharing until the core uses a byte that was changed."""
        link = self.directory.link(line, self.number)
        if link[0]:
            loss = self.directory.losses + link[0]
            if kind == PREFETCH and not loss.is_back:
                self.directory.remove_loss(link)
            elif kind != PREFETCH:
                if not loss.is_back:
                    self.count_miss(line, loss, key, row)
                if loss.changed & bytes_of(key, size, self.directory.line_size):
                    if loss.thread == self.thread:
                        self.count(loss, FALSE_SHARING, -cast(i64, loss.is_contended))
                        self.count(loss, TRUE_SHARING, 1)
                    self.directory.remove_loss(link)
        if line.credit and kind != PREFETCH:
            line.credit -= 1
            number = self.enlist(key, row)
            user = self.sharing.users + number
            user.loads += kind != STORE
            user.stores += kind == STORE
        return 0

    def count_miss(self, line: pointer[Line], loss: pointer[Loss], key: u64, row: u64) -> status:
        loss.is_back, loss.is_contended = True, loss.barriers == self.ledger.space.barriers
        loss.thread, loss.row, loss.user = self.thread, row, 0
        if not loss.is_contended:
            return 0
        line.heat += line.heat < 1 << 30
        self.is_contended |= line.heat >= HOT
        if self.sharing.has_room_for(line.heat):
            if not line.credit:
                start = key & -self.directory.line_size
                self.sharing.add(cython.address(line.last_write), start, ACTUAL, 0, 1)
            line.credit = CREDIT
            loss.user = self.enlist(key, row)
        self.count(loss, FALSE_SHARING, 1)
        return 0

    def enlist(self, key: u64, row: u64) -> i64:
        """The number of the access's user, which is often that of the last."""
        last = cython.address(self.last_use)
        if last.key != key or self.last_row != row or last.start != self.block_start(row):
            self.describe(key, row, last)
            self.last_row = row
            self.last_user = self.sharing.add(last, key & -self.directory.line_size, ACTUAL, 0, 0)
        return self.last_user

    def count(self, loss: pointer[Loss], column: u64, change: i64) -> None:
        costs, user = self.ledger.costs + loss.row, self.sharing.users + loss.user
        costs[column] += change
        if column == FALSE_SHARING:
            user.false_sharing_misses += change
        else:
            user.true_sharing_misses += change

    def set_traps(self, cell: p_u16, key: u64) -> status:
        loads: u64 = 0
        stores: u64 = EVERY_BYTE if cell[0] & SHARED else 0
        if cell[0] & TRACKED:
            line = self.directory.track(key)
            if line.credit:
                loads = EVERY_BYTE
            elif not line.losses:
                cell[0] -= TRACKED
            number: u64 = 0 if line.credit else line.losses
            while number:
                loss = self.directory.losses + number
                if not loss.is_back:
                    stores |= ~loss.changed
                elif loss.core == self.number:
                    loads |= loss.changed
                number = loss.next
            if self.line_size != 64 or self.directory.line_size != 64:  # a bit is not a byte
                loads, stores = EVERY_BYTE if loads else 0, EVERY_BYTE if stores else 0
        way = self.core.way_of(key)
        if way >= 0:
            self.core.front.traps[2 * way], self.core.front.traps[2 * way + 1] = (
                loads,
                loads | stores,
            )
        return 0

    def describe(self, key: u64, row: u64, use: pointer[Use]) -> None:
        """The row's site must be bound to the address."""
        owner = self.ledger.rows + self.ledger.costs[row + NUMBER]
        use.key, use.process, use.thread = key, self.process, self.thread
        use.site, use.object = owner.caller or owner.site, owner.object
        use.start = self.block_start(row)

    def block_start(self, row: u64) -> u64:
        site = self.ledger.rows[self.ledger.costs[row + NUMBER]].site
        guard = self.ledger.space.guards[self.ledger.slots[site].guard]
        return self.ledger.bindings[site].base + guard

    def sample(self, key: u64, size: u64, kind: u64, row: u64, weight: u64) -> status:
        """Hears of one access that stands for `weight`."""
        use = cython.declare(Use)
        self.describe(key, row, cython.address(use))
        return self.sharing.sample(
            cython.address(use), size, kind, weight, self.number, self.ledger.space.barriers
        )
