"""Follows processes through their forks, execs and mappings, and attributes their samples."""

import time
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from whymiss.interpose.log import ENTRY, Entries
from whymiss.pipeline.native.process import NativeProcess
from whymiss.pipeline.native.registry import Registry
from whymiss.pipeline.native.touches import Touches
from whymiss.sampling.samples import Batch, Mapping, Task
from whymiss.symbols.snapshot import Snapshot

END_OF_TIME = 2**64 - 1
NO_ENTRIES = np.zeros(0, ENTRY)
NO_ROWS = np.zeros(0, np.intp)
# A process's variables are read less and less often, and for no more than this share of the time.
BACK_OFF = 1 / 4
MOST_EFFORT = 1 / 8


class Attributor:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._processes: dict[int, NativeProcess] = {}
        # What a process mapped or inherited is not looked at until it has a sample or allocates.
        self._untouched: defaultdict[int, list[Mapping]] = defaultdict(list)
        self._threads: defaultdict[int, set[int]] = defaultdict(set)
        self._born: dict[int, float] = {}
        self._due: dict[int, float] = {}
        self._rested = 0.0
        self.has_discovered = False  # blocks had to be found without a log

    @property
    def threads(self) -> int:
        return sum(map(len, self._threads.values()))

    def attribute(
        self, batch: Batch, entries: dict[int, Entries], snapshots: dict[int, list[Snapshot]]
    ) -> Touches:
        """All are of one stretch of time, and by process."""
        self._batch, self._is_timed = batch, batch.having("timer")
        self._touches = Touches.unknown(batch.samples)
        self._entries, self._rows = dict(entries), dict(_rows_by_process(batch))
        self._snapshots = snapshots
        # Tasks first where times are equal: an exec comes before what it maps.
        events: list[Task | Mapping] = [*batch.tasks, *batch.mappings]
        for event in sorted(events, key=attrgetter("time")):
            if isinstance(event, Mapping):
                self._map(event)
            else:
                self._note(event)
        for pid in {*self._entries, *self._rows}:
            self._catch_up(pid, END_OF_TIME, is_current=True)
        return self._touches

    def _map(self, mapping: Mapping) -> None:
        if mapping.path.startswith("/") and not mapping.path.startswith("//"):
            self._catch_up(mapping.pid, mapping.time)
        if process := self._processes.get(mapping.pid):
            process.map(mapping)
        else:
            self._untouched[mapping.pid].append(mapping)

    def _note(self, task: Task) -> None:
        pid, parent = task.pid, task.parent_pid
        if task.kind == "exec":
            self._forget(pid, task.time)
        elif task.kind == "fork" and parent is not None and parent != pid:
            self._forget(pid, task.time)
            self._catch_up(parent, task.time)
            if parent in self._processes:
                self._processes[pid] = NativeProcess(pid, self._registry, self._processes[parent])
            else:
                self._untouched[pid] = list(self._untouched.get(parent, ()))
        if task.kind != "exit":
            self._threads[pid].add(task.tid)
            return
        self._threads[pid].discard(task.tid)
        if not self._threads[pid]:
            self._forget(pid, task.time)

    def _forget(self, pid: int, when: int) -> None:
        self._catch_up(pid, when)
        for table in self._processes, self._untouched, self._threads, self._born, self._due:
            table.pop(pid, None)

    def _catch_up(self, pid: int, until: int, is_current: bool = False) -> None:
        samples = self._batch.samples
        assert samples.time is not None
        rows, entries = self._rows.get(pid, NO_ROWS), self._entries.get(pid, NO_ENTRIES)
        row = np.searchsorted(samples.time[rows], np.uint64(until))
        entry = np.searchsorted(entries["time"], np.uint64(until))
        if not row and not entry:
            return
        rows, self._rows[pid] = rows[:row], rows[row:]
        entries, self._entries[pid] = entries[:entry], entries[entry:]
        process = self._process(pid)
        # Without a log, blocks are known only once they have been looked for.
        is_logged = process.is_logged or len(entries) > 0
        if is_current and not is_logged:
            self._observe(process)
        found = process.attribute(samples[rows], self._is_timed[rows], entries)
        for column, values in zip(self._touches, found, strict=True):
            column[rows] = values
        if is_current and is_logged:
            self._observe(process)

    def _process(self, pid: int) -> NativeProcess:
        if pid not in self._processes:
            process = self._processes[pid] = NativeProcess(pid, self._registry)
            for mapping in self._untouched.pop(pid, ()):
                process.map(mapping)
        return self._processes[pid]

    def _observe(self, process: NativeProcess) -> None:
        pid, began = process.pid, time.monotonic()
        is_first = pid not in self._due
        if pid not in self._snapshots or not (
            is_first or began >= max(self._due[pid], self._rested)
        ):
            return
        process.observe(self._snapshots[pid])
        self.has_discovered |= not process.is_logged
        ended = time.monotonic()
        self._due[pid] = ended + (ended - self._born.setdefault(pid, began)) * BACK_OFF
        if not is_first:  # which reads the debug info
            self._rested = began + (ended - began) / MOST_EFFORT


def _rows_by_process(batch: Batch) -> Iterator[tuple[int, NDArray[np.intp]]]:
    pids = batch.samples.pid
    assert pids is not None
    order = np.argsort(pids, kind="stable")
    distinct, firsts = np.unique(pids[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False)
