# cython: infer_types=True
"""What a thread asks of the core that it runs on. caches.py and express.py each provide one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.marks import Marks
from cython.cimports.whymiss.simulate.native import (
    LOAD,
    MODIFY,
    STORE,
    STREAM,
    Context,
    Front,
    Totals,
    i64,
    p_u64,
    pp_u64,
    status,
    u64,
)

from whymiss.machine import description
from whymiss.simulate.containers import Buffer, Sparse
from whymiss.simulate.dram import Dram
from whymiss.simulate.frames import Frames
from whymiss.simulate.walker import Walker

if TYPE_CHECKING:  # it imports this module
    from whymiss.simulate.prefetch.unit import Unit


class Port:
    """Takes the accesses that the hot loop cannot finish."""

    def __init__(self, line_size: int) -> None:
        self.line_size: u64 = line_size

    def access(self, key: u64, size: u64, kind: u64, row: u64) -> status:
        """`kind` is LOAD, STORE, MODIFY, STREAM or PREFETCH."""
        if kind == MODIFY:
            self.access(key, size, LOAD, row)
            kind = STORE
        missed: cython.bint = False
        while size:
            part = min(size, self.line_size - (key & self.line_size - 1))
            if kind == STREAM:
                self.stream(key, part, row)
            else:
                missed |= self.visit(key, part, kind, row, missed)
            key += part
            size -= part
        return 0

    def visit(
        self, key: u64, size: u64, kind: u64, row: u64, has_missed: cython.bint
    ) -> cython.bint:
        """The part of a LOAD, STORE or PREFETCH that is in one line. Says whether it missed L1."""
        raise NotImplementedError

    def stream(self, key: u64, size: u64, row: u64) -> status:
        """The part of a non-temporal store that is in one line."""
        raise NotImplementedError


class Core(Port):
    """A key is an address plus its address space's number, and a row an index into the costs.

    A hint leads from a key to the L1 way that last held it, and from there to its page's way in the
    TLB. Hints are never invalidated: whoever follows one checks the tags.
    """

    def __init__(
        self, machine: description.Machine, number: int, dram: Dram, clock: Buffer
    ) -> None:
        cache = machine.caches[0]
        super().__init__(cache.line)
        self.node: u64 = number // machine.cores_per_node
        self.levels: u64 = len(machine.caches)
        self.private_levels: u64 = 0  # a bit for each
        self.groups: p_u64  # by level: which instance serves this core
        for level, spec in enumerate(machine.caches):
            self.groups[level] = number // spec.shared_by
            self.private_levels |= (spec.shared_by == 1) << level
        self.dram: Dram = dram
        self.frames: Frames = dram.frames
        self.walker: Walker = cast(Walker, None) if dram.bus is None else Walker(machine)
        self.writes_through: cython.bint = cache.write == "through"
        self.has_prefetchers: cython.bint = len(machine.prefetchers) > 0
        self.units: list[Unit] = []  # of its caches
        self.latencies: p_u64
        self.latencies[LOAD], self.latencies[STORE] = cache.latency, cache.store_latency
        self.clock_memory: Buffer = clock
        self.clock: p_u64 = cast(p_u64, clock.data)
        self.missed: u64 = 0  # accesses that missed L1, once or more
        self.streamed: u64 = 0
        self.marks: pointer[Marks] = NULL  # unless calls and returns need not wait for a drain()

        self.memory: Buffer = Buffer(sizeof(Front))
        self.front: pointer[Front] = cast(pointer[Front], self.memory.data)
        # Without a TLB, the empty way 0 stands for a page that holds everything.
        self.front.page_size = machine.page_size if machine.tlbs else cast(u64, -1)
        self.front.page_sizes[0] = self.front.page_size
        self.front.page_shift = machine.page_size.bit_length() - 1
        self.front.regions = self.frames.regions

    def caches(self) -> list[object]:
        """Those that serve this core, from L1 outwards."""
        raise NotImplementedError

    def unused_lines(self, space_key: int) -> list[tuple[Sparse, int]]:
        """Those of a space that each cache prefetched and nobody has used, and their size."""
        return [unit.unused_lines(space_key) for unit in self.units]

    def resume(self, context: pointer[Context]) -> None:
        """Takes on the state of the thread that is about to run."""
        self.totals: pointer[Totals] = context.totals
        self.costs: pp_u64 = context.costs
        self.dram.context = context

    def drain(self) -> status:
        """Brings the costs and totals up to date."""
        return 0

    def submit(self) -> status:
        """Makes room for misses and marks. The costs and totals may lag until the next drain()."""
        return self.drain()

    def finish_prefetches(self) -> status:
        """They depend on the directory, so this must precede any change to another core's line."""
        return self.drain() if self.has_prefetchers else 0

    def levels_apart(self, other: Core) -> u64:
        """How many levels of cache the two do not share."""
        level: u64 = 0
        while level < self.levels and self.groups[level] != other.groups[level]:
            level += 1
        return level

    def trap(self, start: u64, size: u64) -> None:
        """Keeps stores to the range out of the hot loop."""
        end = start + size
        while start != end:
            way = self.way_of(start)
            if way >= 0:
                self.front.traps[2 * way + 1] = -1
            start += self.line_size

    def way_of(self, key: u64) -> i64:
        """In the front's lines, or -1."""
        return -1

    def holds(self, start: u64, size: u64, levels: u64) -> cython.bint:
        """Whether any of the range is in the first so many levels. The core must be drained."""
        return False

    def expel(self, start: u64, size: u64, levels: u64) -> u64:
        """Takes it out, writing nothing back. Returns a bit for each level that had used any."""
        return 0
