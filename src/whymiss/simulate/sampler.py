# cython: infer_types=True
"""A bounded sample of accesses, each with the level that served it and a weight.

Misses wait in queues, so learning one access's fate means draining them before and after it. Short
bursts of accesses are examined so, ever more rarely as the run goes on. Each level then keeps its
own share of what was examined, so that hits do not crowd out the rare misses.

Bursts fall at random, so no loop is in step with them, but the generator is seeded by the thread's
number and counts only steps: the host's timing has no say.
"""

from __future__ import annotations

import cython
import numpy as np
from cython import cast, pointer, sizeof
from cython.cimports.libc.math import sqrt
from cython.cimports.whymiss.simulate.frames import physical
from cython.cimports.whymiss.simulate.native import (
    CACHE_COSTS,
    FROM_OBJECT,
    GOLDEN,
    MISSES,
    REMOTE_DRAM,
    STREAM,
    p_u64,
    u64,
)
from cython.cimports.whymiss.simulate.sampler import (
    BURST,
    LOCAL_MEMORY,
    NO_CACHE,
    OTHER_CORE,
    REMOTE_MEMORY,
    SERVERS,
    Lottery,
    Sample,
)

from whymiss.simulate.coherence import Agent
from whymiss.simulate.containers import Buffer
from whymiss.simulate.results import Columns

CAPACITY = 8192  # samples of each level
DENSITY = cython.declare(cython.const[u64], 4)  # of n steps, 2 x DENSITY x sqrt(n) are examined
FIELDS = (
    *("process", "thread", "cpu", "phase", "time", "site", "caller", "kind", "object", "offset"),
    *("address", "physical", "level", "latency", "weight", "rarity"),
)


class Reservoir:
    """A level that is full lengthens its odds, and drops the samples that do not meet them."""

    def __init__(self, capacity: u64 = CAPACITY) -> None:
        self.capacity: u64 = capacity
        self.memory: Buffer = Buffer(SERVERS * capacity * sizeof(Sample))
        self.samples: pointer[Sample] = cast(pointer[Sample], self.memory.data)
        self.counts: p_u64  # these two are by level
        self.odds: p_u64
        self.steps: u64 = 0  # of all threads

    def offer(self, sample: pointer[Sample]) -> None:
        level = sample.level
        kept = self.samples + level * self.capacity
        while sample.rarity >= self.odds[level]:
            if self.counts[level] < self.capacity:
                kept[self.counts[level]] = sample[0]
                self.counts[level] += 1
                return
            self.odds[level] += self.odds[level] // 2 + 1
            self.counts[level] = 0
            for index in range(self.capacity):
                if kept[index].rarity >= self.odds[level]:
                    kept[self.counts[level]] = kept[index]
                    self.counts[level] += 1

    def hand_over(self, heir: Reservoir, odds: u64) -> Columns:
        """Empties it into another, and says what it held. Bursts go on at about these odds."""
        held = self.read()
        for level in range(SERVERS):
            for index in range(self.counts[level]):
                heir.offer(self.samples + level * self.capacity + index)
            self.counts[level] = self.odds[level] = 0
        self.steps = DENSITY * odds * DENSITY * odds
        return held

    def read(self) -> Columns:
        """In order of time. A weight is the inverse of the chance that the access had to be here.

        `level` counts caches from 0, and what lies beyond them from MAX_LEVELS.
        """
        parts = []
        for level in range(SERVERS):
            kept = cast(cython.p_char, self.samples + level * self.capacity)
            parts.append(cast(bytes, kept[: self.counts[level] * sizeof(Sample)]))
        table = np.frombuffer(b"".join(parts), np.int64).reshape(-1, len(FIELDS))
        order = np.argsort(table[:, FIELDS.index("time")], kind="stable")  # quick on sorted runs
        columns = dict(zip(FIELDS, table.take(order, axis=0).T, strict=True))
        odds = np.array([self.odds[each] for each in range(SERVERS)], np.int64)
        columns["weight"] = np.maximum(columns["weight"], odds[columns["level"]])
        del columns["rarity"]
        return columns


class Sampler:
    """One thread's. A step is a record, or one access of a summarised loop."""

    def __init__(self, reservoir: Reservoir, agent: Agent) -> None:
        self.reservoir: Reservoir = reservoir
        self.agent: Agent = agent
        self.seed: u64 = agent.process << 32 | agent.thread
        self.sample: Sample  # the access under examination
        self.sample.process, self.sample.thread = agent.process, agent.thread
        self.row: u64 = 0  # these were taken just before it
        self.base: u64 = 0
        self.misses: p_u64
        self.remote: u64 = 0
        self.transfers: u64 = 0

        # One record of a string or gather may be any number of accesses, so those are drawn singly.
        self.plain: Lottery
        self.grouped: Lottery
        self.plain.left, self.grouped.left = -BURST, -1
        self.draw(cython.address(self.plain), BURST)
        self.draw(cython.address(self.grouped), 1)

    def move_to(self, cpu: int) -> None:
        self.sample.cpu = cpu

    def random(self) -> u64:
        """32 bits, from a Weyl sequence that is mixed as in SplitMix."""
        self.seed += GOLDEN
        mixed: u64 = (self.seed ^ self.seed >> 30) * GOLDEN
        mixed = (mixed ^ mixed >> 27) * GOLDEN
        return (mixed ^ mixed >> 31) * GOLDEN >> 32

    def skip(self, steps: u64) -> None:
        self.plain.left -= steps
        while self.plain.left <= -BURST:
            self.draw(cython.address(self.plain), BURST)

    def draw(self, lottery: pointer[Lottery], burst: u64) -> None:
        """The last burst is over. Every step of the next stretch gets the same chance."""
        self.reservoir.steps += lottery.odds * burst
        lottery.odds = 1 + cast(u64, sqrt(self.reservoir.steps)) // DENSITY
        place: u64 = self.random() * lottery.odds >> 32
        lottery.left += burst + lottery.rest + place * burst
        lottery.rest = (lottery.odds - 1 - place) * burst

    def begin(self, site: u64, kind: u64, address: u64, clock: u64) -> None:
        """The core must be drained, and the site's slot bound to the address."""
        slot, binding = self.agent.ledger.slots + site, self.agent.ledger.bindings + site
        row, sample = self.agent.ledger.rows + binding.row, cython.address(self.sample)
        self.row, self.base = slot.row, binding.base + self.agent.ledger.space.guards[slot.guard]
        sample.time, sample.site, sample.kind, sample.address = clock, site, kind, address
        sample.caller, sample.object = row.caller, row.object
        sample.offset = address - self.base if row.offsets == FROM_OBJECT else -1

        costs = self.agent.ledger.costs + self.row
        for level in range(self.agent.distances.levels):
            self.misses[level] = costs[self.agent.distances.column + level * CACHE_COSTS + MISSES]
        self.remote, self.transfers = costs[REMOTE_DRAM], self.agent.transfers

    def end(self, clock: u64, odds: u64) -> None:
        """The access has been counted, and the core drained again."""
        sample = cython.address(self.sample)
        sample.level, sample.rarity = self.server(), (odds << 32) // (self.random() + 1)
        if sample.rarity < self.reservoir.odds[sample.level]:
            return
        sample.latency, sample.weight = clock - sample.time, odds
        sample.phase = self.agent.ledger.space.phase
        key: u64 = sample.address + self.agent.ledger.space.key
        if self.agent.ledger.is_remapped and not self.agent.ledger.slots[sample.site].fit:
            key += self.agent.block_start(self.row) - self.base  # a what-if has moved it
        sample.physical = physical(self.agent.core.frames, key)
        self.reservoir.offer(sample)

    def server(self) -> u64:
        if self.sample.kind == STREAM:
            return NO_CACHE
        if self.agent.transfers != self.transfers:
            return OTHER_CORE
        costs = self.agent.ledger.costs + self.row
        for level in range(self.agent.distances.levels):
            column: u64 = self.agent.distances.column + level * CACHE_COSTS + MISSES
            if costs[column] == self.misses[level]:
                return level
        # Any prefetches that it set off are in its page, and so have the same home.
        return LOCAL_MEMORY if costs[REMOTE_DRAM] == self.remote else REMOTE_MEMORY
