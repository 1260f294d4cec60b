"""Samples a target until it ends."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from whymiss.capture.launch import adopting_orphans
from whymiss.capture.preloading import preloadable_runtime
from whymiss.interpose import LIBRARY
from whymiss.interpose.log import AllocationLog
from whymiss.pipeline.interruptions import outliving_interruptions
from whymiss.pipeline.native.snapshots import latest_snapshots, snapshot_event
from whymiss.pipeline.native.targets import Command, Processes, Target
from whymiss.sampling.events import page_faults
from whymiss.sampling.roofline import roofline_counters
from whymiss.sampling.sampler import Sampler
from whymiss.sampling.samples import Batch
from whymiss.sampling.sources import Source

if TYPE_CHECKING:
    from whymiss.pipeline.native.harvest import Harvest

INTERVAL = 0.05  # seconds between batches

Hook = Callable[["Harvest"], None]


@dataclass(frozen=True)
class Order:
    """With neither a command nor pids, the whole system is sampled."""

    source: Source
    command: Sequence[str] = ()
    pids: Sequence[int] = ()
    duration: float | None = None  # seconds; a command goes on afterwards, unsampled
    frequency: int | None = None
    period: int | None = None
    latency_threshold: int | None = None


@contextlib.contextmanager
def sampling(order: Order, begin: Hook, tick: Hook) -> Iterator[tuple[Harvest, Target]]:
    """Samples to the end. Until the block ends too, no signal interrupts whymiss."""
    with contextlib.ExitStack() as outer:
        with contextlib.ExitStack() as stack:
            log = stack.enter_context(contextlib.closing(AllocationLog()))
            target = stack.enter_context(contextlib.closing(_target(order, log, stack)))
            outer.enter_context(outliving_interruptions(target.interrupt))
            harvest = _Session(order, target, log).run(begin, tick)
        yield harvest, target


def _target(order: Order, log: AllocationLog, stack: contextlib.ExitStack) -> Target:
    if not order.command:
        return Processes(order.pids) if order.pids else Target()
    stack.enter_context(adopting_orphans())
    library = stack.enter_context(preloadable_runtime(LIBRARY))
    return Command(order.command, log.environment, library)


class _Session:
    def __init__(self, order: Order, target: Target, log: AllocationLog) -> None:
        self._order, self._target, self._log = order, target, log
        pids, on_exec = target.pids or None, bool(order.command)
        events = list(order.source.events)
        if all(event.role != "faults" for event in events):
            events.append(page_faults())  # for first touches
        self._sampler = Sampler(
            replace(order.source, events=(*events, snapshot_event())),
            pids=pids,
            system_wide=not pids,
            on_exec=on_exec,
            period=order.period,
            frequency=order.frequency,
            latency_threshold=order.latency_threshold,
            interval=INTERVAL,
        )
        self._counters = roofline_counters(pids=pids, system_wide=not pids, on_exec=on_exec)
        self._early: list[Batch] = []

    def run(self, begin: Hook, tick: Hook) -> Harvest:
        with self._sampler, self._counters or contextlib.nullcontext():
            first = self._counters.read() if self._counters else None
            self._target.start()
            began = time.monotonic()
            # Only now, so that the program does not wait for it.
            from whymiss.pipeline.native.harvest import Harvest

            harvest = Harvest(self._log, self._target.command, began)
            harvest.why_unlogged = self._target.why_unlogged
            if first:
                harvest.add_reading(first)
            begin(harvest)
            end = began + (self._order.duration or float("inf"))
            while True:
                self._gather(harvest)
                tick(harvest)
                left = end - time.monotonic()
                if left <= 0 or self._target.wait(min(left, INTERVAL)):
                    break
            harvest.end()
        self._gather(harvest)
        self._log.stop()
        return harvest

    def _gather(self, harvest: Harvest) -> None:
        """Samples and allocations come by different ways, so both are cut at one moment."""
        horizon = time.monotonic_ns()
        if self._counters:
            harvest.add_reading(self._counters.read())
        batch = Batch.join([*self._early, self._sampler.drain()])
        if not self._target.pids:  # naming our own variables would only make more such samples
            assert batch.samples.pid is not None
            batch = replace(batch, samples=batch.samples[batch.samples.pid != os.getpid()])
        batch, late = _split(batch, horizon)
        self._early = [late]
        ended = [task.tid for task in batch.tasks if task.kind == "exit"]
        is_snapshot = batch.samples.event == len(batch.events) - 1
        snapshots = latest_snapshots(batch.samples[is_snapshot])
        batch = replace(batch, samples=batch.samples[~is_snapshot], events=batch.events[:-1])
        harvest.add(batch, self._log.take(horizon, ended), snapshots)


def _split(batch: Batch, horizon: int) -> tuple[Batch, Batch]:
    samples = batch.samples.in_time_order()
    assert samples.time is not None
    cut = int(np.searchsorted(samples.time, np.uint64(horizon)))
    early, late = (
        Batch(
            samples[rows],
            batch.events,
            tuple(each for each in batch.mappings if (each.time < horizon) == is_early),
            tuple(each for each in batch.tasks if (each.time < horizon) == is_early),
        )
        for rows, is_early in ((slice(cut), True), (slice(cut, None), False))
    )
    return replace(early, lost=batch.lost, throttled=batch.throttled), late
