"""Holds the intervals of all threads, and joins neighbours whenever they grow too many."""

from typing import NamedTuple

import numpy as np

from whymiss.machine import Machine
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
        self._lengths: list[int] = []  # the activities of each interval

    def add(self, end: int, interval: bytes, activities: bytes) -> int:
        """Returns the shift from now on."""
        self._intervals += interval
        self._activities += activities
        self._lengths.append(len(activities) // ACTIVITY_SIZE)
        shift = (end // self._limits.slots).bit_length()
        sizes = len(self._lengths), len(self._activities) // ACTIVITY_SIZE
        if shift > self.shift or _exceeds(self._room, *sizes):
            self.shift = max(shift, self.shift)
            self._coarsen()
        return self.shift

    def read(self) -> Intervals:
        intervals = _columns(self._intervals, INTERVAL)
        activities = _columns(self._activities, ACTIVITY)
        order = np.lexsort([intervals[name] for name in ("start", "thread", "process")])
        activities["interval"] = np.repeat(np.argsort(order), np.array(self._lengths, int))
        return Intervals({name: column[order] for name, column in intervals.items()}, activities)

    def _coarsen(self) -> None:
        intervals, activities = _joined(self.read(), self.shift)
        fewest = FEW_INTERVALS * np.count_nonzero(
            _changes(intervals["process"], intervals["thread"])
        )
        while (
            (count := len(intervals["start"])) > fewest
            and _exceeds(self._limits, count, len(activities["site"]))
            and intervals["start"].max() >> self.shift
        ):
            self.shift += 1
            intervals, activities = _joined(Intervals(intervals, activities), self.shift)

        # What cannot be joined must not be tried again at every cut.
        self._room = self._limits._replace(
            intervals=max(self._limits.intervals, count * 5 // 4),
            activities=max(self._limits.activities, len(activities["site"]) * 5 // 4),
        )
        self._intervals, self._activities = _packed(intervals), _packed(activities)
        self._lengths = np.bincount(activities["interval"], minlength=count).tolist()


def _burdens(machine: Machine) -> list[int]:
    """For each column of a row's costs, the cycles of one of its events if nothing hides them."""
    memory = machine.memory
    latencies = [*(cache.latency for cache in machine.caches), memory.latency]
    cycles = {"remote_dram": memory.remote_latency - memory.latency}
    cycles |= {f"tlb{level}_misses": tlb.miss_latency for level, tlb in enumerate(machine.tlbs, 1)}
    for level, step in enumerate(np.diff(latencies).tolist(), 1):
        cycles[f"l{level}_misses"] = cycles[f"l{level}_prefetched"] = max(step, 1)
    return [max(cycles.get(name, 0), 0) for name in cost_names(machine)]


def _exceeds(limits: Limits, intervals: int, activities: int) -> bool:
    return intervals > limits.intervals or activities > limits.activities


def _packed(columns: Columns) -> bytearray:
    return bytearray(np.column_stack([*columns.values()]).tobytes())


def _columns(packed: bytearray, names: tuple[str, ...]) -> Columns:
    table = np.frombuffer(bytes(packed), np.int64).reshape(-1, len(names))
    return dict(zip(names, table.T, strict=True))


def _changes(*columns: Column) -> Column:
    """1 for the first row, and for each that differs from the one before."""
    differs = np.diff(columns, prepend=-1).any(axis=0)
    return np.asarray(differs, np.int64)


def _joined(parts: Intervals, shift: int) -> Intervals:
    """Joins a thread's intervals that begin in one slot and are of one phase.

    Where short phases take turns, their intervals thus come to overlap.
    """
    old, activities = parts
    places = old["process"], old["thread"], old["start"] >> shift, old["phase"]
    order = np.lexsort(places[::-1])
    is_first = _changes(*(column[order] for column in places))
    firsts, numbers = np.flatnonzero(is_first), np.empty_like(order)
    numbers[order] = np.cumsum(is_first) - 1

    new = {name: column[order[firsts]] for name, column in old.items()}
    new["end"] = np.maximum.reduceat(old["end"][order], firsts)
    new |= {name: np.add.reduceat(old[name][order], firsts) for name in SUMS}
    new["cpu"] = old["cpu"][np.lexsort([-old["cycles"], numbers])[firsts]]

    keys = numbers[activities["interval"]] << 32 | activities["site"]
    order = np.argsort(keys, kind="stable")  # which is quick on sorted runs
    firsts = np.flatnonzero(_changes(keys[order]))
    keys = keys[order[firsts]]
    sums = {name: np.add.reduceat(activities[name][order], firsts) for name in ACTIVITY[2:]}
    return Intervals(new, {"interval": keys >> 32, "site": keys % 2**32, **sums})
