"""Puts together observations of running programs."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from whymiss.kernel.pages import page_homes
from whymiss.placement.census import Speedometer, allowed_memories, family
from whymiss.placement.observations import AWAKE, USE, Array, Layout, Observation, Task
from whymiss.placement.pins import Pins
from whymiss.placement.regions import Regions
from whymiss.placement.sources import Source

REGIONS_LAST = 30  # seconds


class Watch:
    def __init__(self, pids: Iterable[int], layout: Layout, source: Source, pins: Pins) -> None:
        self._layout, self._source, self._pins = layout, source, pins
        self._speedometer = Speedometer(layout.nodes)
        self._pids = set(pids)  # so that orphans stay in sight
        self._used = {thread.thread: thread.seconds for thread in family(self._pids)}
        self._runnable: set[int] = set()  # at the last look
        self._time = time.monotonic()
        self._regions: dict[int, tuple[float, Regions]] = {}

    def regions(self, pid: int, age: float = REGIONS_LAST) -> Regions:
        """No older than that."""
        if pid not in self._regions or self._regions[pid][0] + age < self._time:
            self._regions[pid] = self._time, Regions(Path(f"/proc/{pid}"))
        return self._regions[pid][1]

    @property
    def own_seconds(self) -> float:
        """The CPU time that whymiss has used."""
        return time.process_time() + self._source.helper_seconds()

    def observe(self) -> Observation:
        threads, began, self._time = family(self._pids), self._time, time.monotonic()
        seconds = self._time - began
        self._pins.follow(threads)
        self._pids = {thread.process for thread in threads}
        self._regions = {pid: self._regions[pid] for pid in self._pids & self._regions.keys()}
        memories = {pid: allowed_memories(pid) for pid in self._pids}
        tasks, on_cpus = [], defaultdict[int, float](float)
        for process, thread, _, cpu, used, is_runnable in threads:
            busy = used - self._used.get(thread, 0)
            on_cpus[cpu] += busy
            if is_runnable and thread in self._runnable:  # however little of a CPU it got
                busy = max(busy, AWAKE * seconds)
            is_awake = busy >= AWAKE * seconds and process != self._source.helper
            if is_awake and cpu in self._layout.nodes:
                with contextlib.suppress(OSError):  # it has just ended
                    cpus = self._pins.own_mask(thread).intersection(self._layout.nodes)
                    tasks.append(Task(process, thread, cpu, cpus, memories[process], busy, 0))
        self._used = {thread.thread: thread.seconds for thread in threads}
        self._runnable = {thread.thread for thread in threads if thread.is_runnable}
        speeds = self._speedometer.speeds(on_cpus)
        return self._with_uses(Observation(seconds, tasks, np.zeros(0, USE), speeds))

    def _with_uses(self, observation: Observation) -> Observation:
        sightings, remoteness = self._source.take(), self._layout.remoteness
        homes = np.full(len(sightings), -1)
        for pid in self._pids:
            rows = np.flatnonzero(sightings["process"] == pid)
            with contextlib.suppress(OSError):  # it has just ended
                homes[rows] = page_homes(pid, sightings["address"][rows])
        parts, tasks = [observation.uses], []
        for task in observation.tasks:
            rows = np.flatnonzero((sightings["thread"] == task.thread) & (homes >= 0))
            seen, uses = sightings.take(rows), np.zeros(len(rows), USE)
            distance = np.where(homes[rows] == self._layout.nodes[task.cpu], 1, remoteness)
            if len(rows):
                waits = seen["share"] * task.busy
                uses["process"], uses["thread"], uses["home"] = *task.key, homes[rows]
                uses["address"], uses["seconds"] = seen["address"], waits / distance
                uses["size"], uses["is_movable"] = self.regions(task.process).describe(
                    uses["address"]
                )
                parts.append(uses)
            speed = observation.speeds.get(task.cpu, 1)
            tasks.append(task._replace(latency=_latency(seen, distance, speed)))
        return observation._replace(tasks=tasks, uses=np.concatenate(parts))


def _latency(seen: Array, distance: Array, speed: float) -> float:
    """As the hardware measured it, or else as it follows from where the pages are."""
    if seen["latency"].any():
        return float(seen["latency"].mean()) / speed
    return float(distance.mean() if len(seen) else 1) / speed
