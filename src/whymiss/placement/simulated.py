"""Runs a policy inside a replay: observes the simulator, and moves its threads and pages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whymiss.machine.description import MAX_LEVELS
from whymiss.pipeline.feed import Feed
from whymiss.pipeline.job import Job
from whymiss.pipeline.lane import Lane
from whymiss.placement.moves import Moved, PageMove, ThreadMove
from whymiss.placement.observations import SWITCH, USE, Array, Key, Layout, Observation, Task
from whymiss.placement.policies import POLICIES
from whymiss.profile.schema import BEYOND_CACHES
from whymiss.simulate.migration import Migrator
from whymiss.simulate.results import Columns

FROM_MEMORY = [MAX_LEVELS + BEYOND_CACHES.index(level) for level in ("DRAM", "remote DRAM")]
EXAMINED = 1024  # accesses of each thread in each interval
WORD = 8


@dataclass
class Rehearsal:
    """One policy's run on one model. Its seconds are the time model's."""

    policy: str
    interval: float
    cycle: float  # the seconds that a cycle of the simulated clocks stands for
    speeds: Mapping[int, float]
    log: list[Moved] = field(default_factory=list)
    cost: float = 0  # the seconds that the moves add to the run

    def steer(self, job: Job) -> "Steering":
        return Steering(self, job)


class Steering:
    def __init__(self, rehearsal: Rehearsal, job: Job) -> None:
        self._rehearsal, self._job, self._machine = rehearsal, job, job.simulator.machine
        self._layout = Layout.of(self._machine)
        self._policy = POLICIES[rehearsal.policy](self._layout)
        self._period = rehearsal.interval / rehearsal.cycle
        self._time = 0.0
        self._clocks: dict[int, int] = {}  # of each process, at the last look
        self._counts: dict[Key, tuple[int, int]] = {}  # busy cycles and accesses, likewise

    def __call__(self) -> None:
        """Processes have clocks of their own, so the one that has run longest sets the time."""
        cycles = max(f.roster.now - self._clocks.get(f.number, 0) for f in self._job.feeds)
        if cycles < self._period:
            return
        feeds = {feed.number: feed for feed in sorted(self._job.feeds, key=lambda f: f.number)}
        self._clocks = {number: feed.roster.now for number, feed in feeds.items()}
        lanes = {
            (number, lane.info.thread): lane
            for number, feed in feeds.items()
            for lane in feed.roster.lanes.values()
        }
        if not lanes:
            return
        observation = self._observe(feeds, lanes, cycles * self._rehearsal.cycle)
        self._time += observation.seconds
        for move in self._policy.decide(observation):
            if isinstance(move, ThreadMove):
                self._move_thread(move, lanes[move.process, move.thread])
            else:
                self._move_pages(move, feeds[move.process], len(lanes))

    def _observe(
        self, feeds: Mapping[int, Feed[Any]], lanes: Mapping[Key, Lane[Any]], seconds: float
    ) -> Observation:
        rehearsal, memories = self._rehearsal, frozenset(range(self._machine.nodes))
        counts = {key: (lane.busy, lane.thread.accesses) for key, lane in lanes.items()}
        tasks, most = [], 0
        for key, lane in lanes.items():
            busy, accesses = np.subtract(counts[key], self._counts.get(key, (0, 0))).tolist()
            cpus = frozenset(self._job.binding.allowed(lane.affinity))
            latency, most = busy / accesses if accesses else 0, max(most, accesses)
            tasks.append(Task(*key, lane.info.cpu, cpus, memories, busy * rehearsal.cycle, latency))
        self._counts = counts
        samples = self._job.simulator.take_samples(most // EXAMINED)
        uses = [self._uses(feed, samples) for feed in feeds.values()]
        return Observation(seconds, tasks, np.concatenate(uses), rehearsal.speeds)

    def _uses(self, feed: Feed[Any], samples: Columns) -> Array:
        space, last = feed.mappings.space, self._machine.caches[-1]
        is_own = samples["process"] == feed.number
        is_fetch = np.isin(samples["level"], FROM_MEMORY)
        if self._machine.prefetchers:  # they turn the misses of a sweep into hits
            for row in np.flatnonzero(is_own & ~is_fetch & (samples["address"] % last.line < WORD)):
                block = space.block_at(int(samples["address"][row]))
                is_fetch[row] = block and block[1] > last.size
        rows = np.flatnonzero(is_own & is_fetch)
        uses = np.zeros(len(rows), USE)
        for name in "process", "thread", "address":
            uses[name] = samples[name][rows]
        latency = self._machine.memory.latency * self._rehearsal.cycle
        uses["seconds"] = samples["weight"][rows] * latency
        found = Migrator(feed.mappings.memory, space).find(uses["address"].tolist())
        uses["size"], uses["home"], uses["is_movable"] = np.array(found, int).reshape(-1, 3).T
        return uses.compress(uses["home"] >= 0)

    def _move_thread(self, move: ThreadMove, lane: Lane[Any]) -> None:
        """The refilling of its caches is simulated."""
        self._job.binding.exchange(lane.info.cpu, move.target)
        self._job.move(lane.thread, lane.info, move.target)
        self._rehearsal.cost += SWITCH / len(self._job.running)
        self._rehearsal.log.append(Moved.of_thread(self._time, move, lane.info.node))

    def _move_pages(self, move: PageMove, feed: Feed[Any], threads: int) -> None:
        """The copying takes its time from all threads alike."""
        migrator = Migrator(feed.mappings.memory, feed.mappings.space)
        if size := sum(migrator.move(each.start, each.stop, move.nodes) for each in move.ranges):
            self._rehearsal.cost += size * self._layout.byte_cost / threads
            self._rehearsal.log.append(Moved.pages(self._time, move, size))
