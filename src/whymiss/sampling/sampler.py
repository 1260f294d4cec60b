"""Samples processes, or the whole system, while they run."""

import mmap
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from whymiss.errors import WhymissError
from whymiss.kernel.cpus import online_cpus
from whymiss.sampling.abi import Record, pack_record
from whymiss.sampling.events import Events, resolve
from whymiss.sampling.existing import TRAILER, existing_records
from whymiss.sampling.perf_data.writer import Writer
from whymiss.sampling.plan import Planned, Wishes, plan
from whymiss.sampling.records import LOST, Collector, only_accesses
from whymiss.sampling.ring import NoRoom
from whymiss.sampling.samples import Batch, Event
from whymiss.sampling.sources import Source, best_source
from whymiss.sampling.tap import Tap
from whymiss.sampling.targets import Targets, all_processes

ALL_RINGS = 1 << 27  # bytes, by default
LARGEST_RING = 1 << 30
BACKLOG = 1 << 29  # bytes of records that may wait to be drained


class Sampler:
    """Samples every thread of some processes, and the threads and processes that they start.

    A thread of its own empties the kernel's rings. Take the results with `drain`, by iterating,
    or through a handler.

    Parameters
    ----------
    source
        What to sample: a Source, or events or their names. The default is `best_source()`.
    pids
        The default is this process.
    system_wide
        Sample all that runs on any CPU.
    on_exec
        Begin when the process calls exec: for a child that waits to do so until `start` returns.
    fields
        The columns wanted. The default is all that the events can fill, except `physical`.
    period, frequency
        Events (ns for a timer) between samples, or samples a second; for events without their own.
    latency_threshold
        Loads that take fewer cycles are not sampled, where the hardware can tell.
    kernel
        Sample the kernel's code too.
    handler
        Is called with each batch, in the sampler's thread. What it raises, `stop` raises.
    raw
        Keep the kernel's records in `Batch.raw`.
    output
        Also write a perf.data file, which must not exist unless `force` is set.
    ring_size
        Bytes for each CPU. The default is the most that is allowed, up to 4 MiB.
    interval
        The longest time between batches, in seconds.
    """

    def __init__(
        self,
        source: Source | Events | None = None,
        *,
        pids: int | Iterable[int] | None = None,
        system_wide: bool = False,
        on_exec: bool = False,
        fields: Iterable[str] | None = None,
        period: int | None = None,
        frequency: int | None = None,
        latency_threshold: int | None = None,
        kernel: bool = False,
        handler: Callable[[Batch], object] | None = None,
        raw: bool = False,
        output: str | os.PathLike[str] | None = None,
        force: bool = False,
        ring_size: int | None = None,
        interval: float = 0.1,
    ) -> None:
        self._targets = Targets(pids, system_wide, on_exec)
        self._ring_sizes = _default_sizes() if ring_size is None else (_checked_size(ring_size),)
        if not interval > 0:
            raise WhymissError(f"The interval is {interval}; give a positive number of seconds.")
        columns = Wishes.fields if fields is None else frozenset(f.strip().lower() for f in fields)
        wishes = Wishes(columns, period, frequency, latency_threshold, kernel, system_wide)
        if source is None:
            source = best_source(system_wide)
        elif not isinstance(source, Source):
            specs = resolve(source)
            source = Source(", ".join(dict.fromkeys(spec.name for spec in specs)), specs)
        self.source = source
        self.plan: list[Planned] = plan(source, wishes)
        self.events: tuple[Event, ...] = tuple(each.event for each in self.plan[:-1])
        self.lost = self.throttled = 0  # so far

        self._handler, self._keeps_raw, self._interval = handler, raw, interval
        self._output, self._force = output, force
        self._collector = Collector()
        self._changed = threading.Condition()  # guards the rings, the file and what follows
        self._tap: Tap | None = None
        self._writer: Writer | None = None
        self._backlog: list[Batch] = []
        self._backlog_size = self._lost_in_rings = 0
        self._pump = threading.Thread(target=self._run, name="whymiss sampler", daemon=True)
        self._is_stopping = self._has_ended = False
        self._failure: BaseException | None = None

    def start(self) -> None:
        if self._pump.ident is not None:
            raise WhymissError("This sampler has been started before; make a new one.")
        with ExitStack() as undo:
            tap = self._open_tap()
            undo.callback(tap.close)
            ids = tap.ids()
            if self._output is not None:
                self._writer = Writer(Path(self._output), self.plan, ids, self._force)
            undo.pop_all()
        for each, own in zip(self.plan, ids, strict=True):
            self._collector.add_event(each.attr, own, each.event.fields)
        self._tap = tap
        self._targets.enable()
        try:
            with self._changed:
                self._pump.start()
                self._accept(self._existing_records())
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """What was sampled until now can still be drained. Stopping again does nothing."""
        with self._changed:
            if self._tap and not self._is_stopping:
                self._targets.disable()
                self._is_stopping = True
                self._tap.wake()
        if self._pump.ident not in (None, threading.get_ident()):  # a handler may call this
            self._pump.join()
            failure, self._failure = self._failure, None
            if failure:
                raise failure

    def drain(self) -> Batch:
        """All that has not been taken yet, in order of time. Never waits."""
        with self._changed:
            if self._pump.ident is None:
                raise WhymissError("This sampler has not been started; call start() first.")
            if self._tap:
                self._accept(self._tap.read())
            parts, self._backlog, self._backlog_size = self._backlog, [], 0
            batch = Batch.join(parts or [self._collector.take(self.events)])
        return replace(batch, samples=batch.samples.in_time_order())

    def wait(self, timeout: float | None = None) -> bool:
        """Until there is something to drain. False once there is not, and never will be."""
        with self._changed:
            self._changed.wait_for(lambda: self._backlog or not self.is_running, timeout)
            return bool(self._backlog) or self.is_running

    @property
    def is_running(self) -> bool:
        """It ends by itself when all the threads that it watches have ended."""
        return self._pump.ident is not None and not self._has_ended

    def __iter__(self) -> Iterator[Batch]:
        """Starts the sampler if need be, and then also stops it."""
        with ExitStack() as stack:
            if self._pump.ident is None:
                stack.enter_context(self)
            while self.wait():
                yield self.drain()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _existing_records(self) -> bytes:
        if self._targets.on_exec:
            return b""
        pids = all_processes() if self._targets.system_wide else self._targets.pids
        return b"".join(record for pid in pids for record in existing_records(pid))

    def _open_tap(self) -> Tap:
        for size in self._ring_sizes[:-1]:
            try:
                return Tap(self.plan, self._targets, size)
            except NoRoom:
                continue
        return Tap(self.plan, self._targets, self._ring_sizes[-1])

    def _run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are the caller's
        tap = self._tap
        assert tap
        try:
            try:
                while tap.is_running and not self._is_stopping:
                    tap.wait(self._interval)
                    with self._changed:
                        self._accept(tap.read())
                    self._call_handler()
            finally:
                self._finish(tap)
            self._call_handler()
        except BaseException as failure:
            self._failure = failure
        finally:
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()

    def _call_handler(self) -> None:
        if self._handler and self._backlog:
            self._handler(self.drain())

    def _finish(self, tap: Tap) -> None:
        with self._changed, ExitStack() as closing:
            self._tap = None
            closing.callback(tap.close)
            if self._writer:
                closing.callback(self._writer.close)
            self._targets.disable()
            self._accept(tap.read())
            if (untold := tap.lost() - self._lost_in_rings) > 0:
                self._accept(pack_record(Record.LOST, 0, LOST.pack(0, untold) + TRAILER))

    def _accept(self, records: bytes) -> None:
        if not records:
            return
        if self._writer:
            self._writer.write(records)
        self._collector.feed(records)
        batch = self._collector.take(self.events)
        self._lost_in_rings += batch.lost
        if self._backlog_size < BACKLOG:
            self._backlog_size += len(records)
            samples = only_accesses(batch.samples, self.events)
            batch = replace(batch, samples=samples, raw=records if self._keeps_raw else b"")
        else:
            none = batch.samples[np.zeros(0, np.intp)]  # unlike a slice, holds on to nothing
            batch = replace(batch, samples=none, lost=batch.lost + len(batch.samples))
        self.lost += batch.lost
        self.throttled += batch.throttled
        self._backlog.append(batch)
        self._changed.notify_all()


def _default_sizes() -> tuple[int, ...]:
    """To be tried in turn. Every user may lock 512 KiB for each CPU, and often more."""
    most = max(ALL_RINGS // len(online_cpus()), 512 << 10)
    return tuple(kib << 10 for kib in (4096, 2048, 1024, 512, 256, 128) if kib << 10 <= most)


def _checked_size(size: int) -> int:
    if size.bit_count() != 1 or not mmap.PAGESIZE <= size <= LARGEST_RING:
        raise WhymissError(f"A ring cannot have {size} bytes; give a power of two, 4 KiB to 1 GiB.")
    return size
