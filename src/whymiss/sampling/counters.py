"""Counts events in processes, or on the whole system."""

import os
import struct
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from whymiss.errors import WhymissError
from whymiss.kernel.cpus import online_cpus
from whymiss.sampling.abi import SOFTWARE, Read
from whymiss.sampling.events import DUMMY, Events, EventSpec, resolve
from whymiss.sampling.targets import Targets

VALUES = struct.Struct("<QQQ")  # the count; ns enabled; ns on a counter

By = Literal["thread", "cpu"] | None


@dataclass(frozen=True)
class Reading:
    """Counts since the start. Each array has a row for each key."""

    time: int  # ns of CLOCK_MONOTONIC
    keys: tuple[int, ...]  # threads or CPUs; -1 alone stands for all together
    counts: dict[str, NDArray[np.float64]]  # NaN if the event never got a counter
    coverage: dict[str, NDArray[np.float64]]  # the share of time counted; the rest is estimated

    def total(self, name: str) -> float:
        return float(self.counts[name].sum())


@dataclass
class Tally:
    """One descriptor's count. Events take turns when counters are few, so it is scaled up."""

    spec: EventSpec
    descriptor: int
    estimate: float = 0
    count: int = 0  # these three are as they were when the estimate last grew
    wanted: int = 0
    running: int = 0
    is_starved: bool = False

    def update(self, count: int, wanted: int, running: int) -> None:
        """Each stretch has its own scale, since the turns of a short one are uneven."""
        if self.spec.type == SOFTWARE:  # needs no counter
            self.estimate, self.wanted, self.running = count, running, running
        elif running > self.running:
            scale = max((wanted - self.wanted) / (running - self.running), 1)
            self.estimate += (count - self.count) * scale
            self.count, self.wanted, self.running = count, wanted, running
        self.is_starved = wanted > 0 and not running and self.spec.type != SOFTWARE


@dataclass
class Bank:
    """The counters of one thread, on one CPU or on any."""

    thread: int
    cpu: int
    tallies: list[Tally]
    # An event bound to a CPU counts as enabled while its thread runs on another. A software event
    # beside it tells how long the thread was on this one.
    clock: int | None

    def update(self) -> None:
        here = None if self.clock is None else _values(self.clock)[2]
        for tally in self.tallies:
            count, enabled, running = _values(tally.descriptor)
            tally.update(count, enabled if here is None else here, running)

    def descriptors(self) -> list[int]:
        clocks = [] if self.clock is None else [self.clock]
        return [*clocks, *(tally.descriptor for tally in self.tallies)]


class Counters:
    """Read it as often as you like; differences between readings give counts over time.

    Parameters
    ----------
    events
        Events or their names.
    by
        Keep the counts of each "thread" or each "cpu" apart. By thread, a new thread is counted
        from the next reading on, and child processes are left out.
    pids, system_wide, on_exec, kernel
        As for `Sampler`.
    """

    def __init__(
        self,
        events: Events,
        *,
        by: By = None,
        pids: int | Iterable[int] | None = None,
        system_wide: bool = False,
        on_exec: bool = False,
        kernel: bool = False,
    ) -> None:
        if by not in (None, "thread", "cpu"):
            raise WhymissError(f"Counts cannot be kept by {by}; choose thread or cpu.")
        if by == "thread" and system_wide:
            raise WhymissError("The whole system cannot be counted by thread; give pids.")
        self._specs, self._by, self._kernel = resolve(events), by, kernel
        self.names = tuple(dict.fromkeys(spec.name for spec in self._specs))
        self._targets = Targets(pids, system_wide, on_exec)
        is_hybrid = any(spec.pmu and spec.pmu.cpus for spec in self._specs)
        self._cpus = online_cpus() if by == "cpu" or system_wide or is_hybrid else (-1,)
        self._open: list[Bank] = []
        self._closed: list[Bank] = []
        self._has_started = self._has_stopped = False

    def start(self) -> None:
        if self._has_started:
            raise WhymissError("These counters have been started before; make new ones.")
        self._targets.attach(self._open_thread, self._open.clear)
        self._targets.enable()
        self._has_started = True

    def stop(self) -> None:
        """The counts can still be read. Stopping again does nothing."""
        self._targets.disable()
        self._retire(self._open)
        self._targets.close()
        self._has_stopped = self._has_started

    def read(self) -> Reading:
        if not self._has_started:
            raise WhymissError("These counters have not been started; call start() first.")
        if self._by == "thread" and not self._has_stopped:
            self._follow_threads()
        for bank in self._open:
            bank.update()
        return self._reading([*self._closed, *self._open])

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _open_thread(self, thread: int) -> None:
        def open(spec: EventSpec, cpu: int) -> int:
            attr = spec.attr(self._kernel).but(
                disabled=not self._has_started,
                inherit=self._by != "thread" and thread != -1,
                read_format=Read.TIME_ENABLED | Read.TIME_RUNNING,
            )
            return self._targets.open(spec.name, attr, thread, cpu)

        for cpu in self._cpus:
            tallies = [Tally(spec, open(spec, cpu)) for spec in self._specs if spec.runs_on(cpu)]
            clock = open(DUMMY, cpu) if -1 not in (thread, cpu) else None
            self._open.append(Bank(thread, cpu, tallies, clock))

    def _follow_threads(self) -> None:
        alive = self._targets.threads()
        self._retire([bank for bank in self._open if bank.thread not in alive])
        for thread in alive - {bank.thread for bank in self._open}:
            with suppress(ProcessLookupError):
                self._open_thread(thread)

    def _retire(self, banks: list[Bank]) -> None:
        for bank in list(banks):
            bank.update()
            self._targets.release(bank.descriptors())
            self._open.remove(bank)
            self._closed.append(bank)

    def _reading(self, banks: list[Bank]) -> Reading:
        def key(bank: Bank) -> int:
            return {"thread": bank.thread, "cpu": bank.cpu, None: -1}[self._by]

        rows = {each: row for row, each in enumerate(sorted(set(map(key, banks))))}
        sums = {name: np.zeros((len(rows), 4)) for name in self.names}
        for bank in banks:
            for tally in bank.tallies:
                values = tally.estimate * tally.spec.weight, tally.wanted, tally.running
                sums[tally.spec.name][rows[key(bank)]] += (*values, tally.is_starved)
        reading = Reading(time.monotonic_ns(), tuple(rows), {}, {})
        for name, table in sums.items():
            estimate, wanted, running, starved = table.T
            is_unknown = (starved > 0) & (running == 0)
            reading.counts[name] = np.where(is_unknown, np.nan, estimate)
            share = np.divide(running, wanted, out=1.0 - is_unknown, where=wanted > 0)
            reading.coverage[name] = np.minimum(share, 1)
        return reading


def _values(descriptor: int) -> tuple[int, int, int]:
    return VALUES.unpack(os.read(descriptor, VALUES.size))
