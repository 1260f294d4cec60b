"""Finds out from /proc which threads there are, where they run, and how fast each CPU is."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from whymiss.kernel.files import expand_list, read_text

TICKS = os.sysconf("SC_CLK_TCK")  # a second
FAST_ENOUGH = 0.9  # favoured cores are a little faster than the rest
LEAST_SHARE = 0.05
# In /proc/PID/stat, counted from the field after the name; see proc(5).
STATE, USER_TIME, SYSTEM_TIME, LAST_CPU = 0, 11, 12, 36
IDLE = slice(3, 5)  # among a CPU's times in /proc/stat
ALL_BUT_GUESTS = slice(8)  # whose time is in user time too


class Thread(NamedTuple):
    process: int
    thread: int
    parent: int  # the process that started its own, or 0 if that is none of ours
    cpu: int
    seconds: float  # of CPU time
    is_runnable: bool


def family(pids: Iterable[int]) -> list[Thread]:
    """The threads of these processes and of all their descendants."""
    parents, threads = dict.fromkeys(pids, 0), list[Thread]()
    waiting = list(parents)
    while waiting:
        pid = waiting.pop()
        for tid, fields, children in _tasks(pid):
            if fields[STATE] not in "ZX":
                ticks = int(fields[USER_TIME]) + int(fields[SYSTEM_TIME])
                cpu, is_runnable = int(fields[LAST_CPU]), fields[STATE] == "R"
                threads.append(Thread(pid, tid, 0, cpu, ticks / TICKS, is_runnable))
            waiting += [child for child in children if child not in parents]
            parents |= dict.fromkeys(children, pid)
    return [thread._replace(parent=parents[thread.process]) for thread in threads]


def _tasks(pid: int) -> Iterator[tuple[int, list[str], list[int]]]:
    try:
        tids = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return
    for tid in tids:
        if fields := _read(f"/proc/{pid}/task/{tid}/stat").rpartition(")")[2].split():
            children = _read(f"/proc/{pid}/task/{tid}/children").split()
            yield int(tid), fields, list(map(int, children))


def _read(path: str) -> str:
    """As read_text, at a third of the cost: this is most of a look at a thousand threads."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall().decode("latin-1")
    except OSError:
        return ""


def allowed_memories(pid: int) -> frozenset[int]:
    listed = re.search(r"^Mems_allowed_list:(.*)", _read(f"/proc/{pid}/status"), re.MULTILINE)
    return frozenset(expand_list(listed[1] if listed else "0"))


class Speedometer:
    """A CPU is slow by its kind or its clock's limit, or because other work has a part of it."""

    def __init__(self, cpus: Iterable[int], root: Path = Path("/")) -> None:
        self._stat, self._cpus = root / "proc/stat", list(cpus)
        self._rated = dict.fromkeys(self._cpus, 1.0)
        for name in "cpufreq/scaling_max_freq", "cpu_capacity":  # which says more, if it varies
            texts = [read_text(root / f"sys/devices/system/cpu/cpu{c}/{name}") for c in self._cpus]
            if all(text.isdecimal() and int(text) for text in texts) and len(set(texts)) > 1:
                best = max(map(int, texts))
                self._rated = {c: int(t) / best for c, t in zip(self._cpus, texts, strict=True)}
        self._times, self._own = self._read_times(), time.process_time()

    def speeds(self, ours: Mapping[int, float]) -> dict[int, float]:
        """Of the slow CPUs. `ours` is the balanced threads' seconds on each since the last call."""
        before, self._times = self._times, self._read_times()
        own_before, self._own = self._own, time.process_time()
        speeds = {}
        for cpu in self._times.keys() & before.keys() & self._rated.keys():
            busy, whole = (
                now - then for now, then in zip(self._times[cpu], before[cpu], strict=True)
            )
            others = max(busy - ours.get(cpu, 0) - (self._own - own_before), 0) / max(
                whole, 1 / TICKS
            )
            # Beside a thread of ours, other work shows only the half that it gets.
            share = max(1 - others, LEAST_SHARE) if ours.get(cpu) else 1 / (1 + others)
            speed = self._rated[cpu] * share
            if speed < FAST_ENOUGH:
                speeds[cpu] = speed
        return speeds

    def _read_times(self) -> dict[int, tuple[float, float]]:
        times = {}
        for cpu, line in re.findall(r"^cpu(\d+) (.*)", read_text(self._stat), re.MULTILINE):
            ticks = list(map(int, line.split()))[ALL_BUT_GUESTS]
            times[int(cpu)] = (sum(ticks) - sum(ticks[IDLE])) / TICKS, sum(ticks) / TICKS
        return times
