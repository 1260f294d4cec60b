"""Holds the intervals of all threads, and joins neighbours whenever they grow too many."""

from typing import NamedTuple

import numpy as np

from whymiss.machine import Machine
from whymiss.simulate.activities import add_up
from whymiss.simulate.results import Column, Columns, cost_names

# These follow timekeeper.pxd.
SUMS = (
    *("cycles", "loads", "stores", "l1_misses", "llc_misses", "tlb_misses"),
    *("read_bytes", "remote_bytes", "written_bytes"),
)
INTERVAL = "process", "thread", "start", "end", "cpu", "phase", *SUMS
ACTIVITY = "interval", "site", "count", "burden", "cold"
ACTIVITY_SIZE = 8 * len(ACTIVITY)

FIRST_SHIFT = 16
FEW_INTERVALS = 4  # of a thread, on average: the limits do not apply below this


class Limits(NamedTuple):
    slots: int = 256  # in the longest thread's time
    intervals: int = 8192  # of all threads
    activities: int = 1 << 18


class Intervals(NamedTuple):
    intervals: Columns  # INTERVAL, by process, thread and time
    activities: Columns  # ACTIVITY; `interval` is an index into those


class Timeline:
    """Time is divided into slots of 2 ** shift cycles, and an interval lasts about one of them."""

    def __init__(self, machine: Machine, limits: Limits | None = None) -> None:
        self.shift = FIRST_SHIFT
        self.line_size = machine.caches[-1].line
        self.cold_column = cost_names(machine).index(f"l{len(machine.caches)}_cold")
        self.weights = _burdens(machine)
        self._limits = self._room = limits or Limits()
        self._intervals, self._activities = bytearray(), bytearray()
        self._is_lent = False  # whether a reader's columns are views of the activities
        self._lengths: list[int] = []  # the activities of each interval

    def add(self, end: int, interval: bytes, activities: bytes) -> int:
        """Returns the shift from now on."""
        if self._is_lent:
            self._activities, self._is_lent = self._activities.copy(), False
        self._intervals += interval
        self._activities += activities
        self._lengths.append(len(activities) // ACTIVITY_SIZE)
        shift = (end // self._limits.slots).bit_length()
        if shift > self.shift or self._exceeds(self._room):
            self.shift = max(shift, self.shift)
            self._coarsen()
        return self.shift

    def read(self) -> Intervals:
        intervals = _columns(self._intervals, INTERVAL)
        activities, self._is_lent = _columns(self._activities, ACTIVITY), True
        order = np.lexsort([intervals[name] for name in ("start", "thread", "process")])
        activities["interval"] = np.repeat(np.argsort(order), np.array(self._lengths, int))
        return Intervals({name: column[order] for name, column in intervals.items()}, activities)

    def _exceeds(self, limits: Limits) -> bool:
        activities = len(self._activities) // ACTIVITY_SIZE
        return len(self._lengths) > limits.intervals or activities > limits.activities

    def _coarsen(self) -> None:
        intervals = self._join()
        threads = np.count_nonzero(_changes(intervals["process"], intervals["thread"]))
        while (
            len(self._lengths) > FEW_INTERVALS * threads
            and self._exceeds(self._limits)
            and intervals["start"].max() >> self.shift
        ):
            self.shift += 1
            intervals = self._join()

        # What cannot be joined must not be tried again at every cut.
        self._room = self._limits._replace(
            intervals=max(self._limits.intervals, len(self._lengths) * 5 // 4),
            activities=max(self._limits.activities, sum(self._lengths) * 5 // 4),
        )

    def _join(self) -> Columns:
        """Joins a thread's intervals that begin in one slot and are of one phase.

        Where short phases take turns, their intervals thus come to overlap.
        """
        old = _columns(self._intervals, INTERVAL)
        places = old["process"], old["thread"], old["start"] >> self.shift, old["phase"]
        order = np.lexsort((old["start"], *reversed(places)))
        old = {name: column[order] for name, column in old.items()}
        is_first = _changes(*(column[order] for column in places))
        firsts = np.flatnonzero(is_first)

        new = {name: column[firsts] for name, column in old.items()}
        new["end"] = np.maximum.reduceat(old["end"], firsts)
        new |= {name: np.add.reduceat(old[name], firsts) for name in SUMS}
        new["cpu"] = old["cpu"][np.lexsort([-old["cycles"], np.cumsum(is_first)])[firsts]]
        self._intervals = _packed(new)

        ends = np.cumsum(self._lengths)
        plan = np.column_stack([is_first, (ends - self._lengths)[order], ends[order]])
        sites = np.frombuffer(self._activities, np.int64)[ACTIVITY.index("site") :: len(ACTIVITY)]
        self._activities, self._lengths = add_up(
            self._activities, plan.tobytes(), int(sites.max(initial=0)) + 1
        )
        return new


def _burdens(machine: Machine) -> list[int]:
    """For each column of a row's costs, the cycles of one of its events if nothing hides them."""
    memory = machine.memory
    latencies = [*(cache.latency for cache in machine.caches), memory.latency]
    cycles = {"remote_dram": memory.remote_latency - memory.latency}
    cycles |= {f"tlb{level}_misses": tlb.miss_latency for level, tlb in enumerate(machine.tlbs, 1)}
    for level, step in enumerate(np.diff(latencies).tolist(), 1):
        cycles[f"l{level}_misses"] = cycles[f"l{level}_prefetched"] = max(step, 1)
    return [max(cycles.get(name, 0), 0) for name in cost_names(machine)]


def _packed(columns: Columns) -> bytearray:
    return bytearray(np.column_stack([*columns.values()]).tobytes())


def _columns(packed: bytearray, names: tuple[str, ...]) -> Columns:
    table = np.frombuffer(memoryview(packed).toreadonly(), np.int64).reshape(-1, len(names))
    return dict(zip(names, table.T, strict=True))


def _changes(*columns: Column) -> Column:
    """1 for the first row, and for each that differs from the one before."""
    differs = np.diff(columns, prepend=-1).any(axis=0)
    return np.asarray(differs, np.int64)
