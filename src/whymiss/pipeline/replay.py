"""Simulates a trace, whymiss's own or another tool's, on several models in one pass."""

import contextlib
import ctypes
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from whymiss.errors import WhymissError
from whymiss.events.journal import Birth, Ending
from whymiss.events.records import RECORD_SIZE
from whymiss.pipeline.job import Job, Progress
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.player import Player
from whymiss.simulate import Thread
from whymiss.trace import container
from whymiss.trace.names import StoredNames
from whymiss.trace.recording import Recording, suspecting_damage

if TYPE_CHECKING:
    from whymiss.trace.bus.reader import BusTrace
    from whymiss.trace.foreign import ForeignTrace

FOREIGN_BATCH = 1 << 18  # records

Item = TypeVar("Item")


def replay_trace(
    path: Path,
    models: Sequence[Model],
    progress: Progress | None = None,
    format: str | None = None,
) -> list[Outcome]:
    """An outcome for each model. `format` names another tool's, if its content does not tell."""
    with open_trace(path, format) as trace:
        return replay_opened(trace, models, progress or (lambda accesses: None))


@contextlib.contextmanager
def open_trace(
    path: Path, format: str | None = None, page_table: Path | None = None
) -> Iterator["Recording | ForeignTrace | BusTrace"]:
    """Opens it just once, as it may be a pipe."""
    no_hmtt = WhymissError(
        f"--page-table goes with an HMTT trace, and {path} is none; leave it out."
    )
    if not format and container.is_trace(path):
        if page_table:
            raise no_hmtt
        yield Recording(path)
        return
    from whymiss.trace.foreign import ForeignTrace, formats, open_source

    with open_source(path, format) as source:
        if page_table and source.format != formats.HMTT:
            raise no_hmtt
        if source.format.is_bus:
            from whymiss.trace.bus.reader import BusTrace

            yield BusTrace(source, page_table)
        else:
            yield ForeignTrace(source)


def replay_opened(
    trace: "Recording | ForeignTrace | BusTrace", models: Sequence[Model], progress: Progress
) -> list[Outcome]:
    if isinstance(trace, Recording):
        return replay_recording(trace, models, progress)
    from whymiss.trace.foreign.reader import ForeignTrace, no_accesses

    if isinstance(trace, ForeignTrace):
        return _replay_foreign(trace, models, progress)
    raise no_accesses(trace.path)


def replay_recording(
    recording: Recording, models: Sequence[Model], progress: Progress
) -> list[Outcome]:
    beginning = recording.beginning
    jobs = [Job(model, recording.sites, recording.names, beginning.threads) for model in models]
    players = [
        Player(jobs[0], lambda now: progress(jobs[0].simulator.accesses)),
        *map(Player, jobs[1:]),
    ]
    with suspecting_damage(), _side_by_side(players) as for_each:
        for chunk in read_ahead(recording.chunks()):
            for_each(partial(Player.play, chunk=chunk))
            if models[0].is_done():
                break
        for_each(Player.finish)
    outcomes = [job.outcome(beginning.command, recording.ending) for job in jobs]
    return [replace(outcome, source="replay", rank=beginning.rank) for outcome in outcomes]


def _replay_foreign(
    trace: "ForeignTrace", models: Sequence[Model], progress: Progress
) -> list[Outcome]:
    jobs = [Job(model, trace.sites, StoredNames(trace.sites), None) for model in models]
    threads = []
    for job in jobs:
        job.register(birth := Birth(0, 0, 0, trace.path))
        threads.append(job.start_thread(job.load(birth).space, 0, 0, affinity=0))
    buffer = ctypes.create_string_buffer(FOREIGN_BATCH * RECORD_SIZE)
    address = ctypes.addressof(buffer)
    with _side_by_side([thread for thread, _ in threads]) as for_each:
        while not models[0].is_done() and (count := trace.read(address, FOREIGN_BATCH)):
            for_each(partial(Thread.run, address=address, count=count))
            progress(jobs[0].simulator.accesses)
    for job, started in zip(jobs, threads, strict=True):
        job.end_thread(*started)
    ending = Ending(partial=False, notes=list(trace.notes))
    return [replace(job.outcome([trace.path], ending), source=trace.format) for job in jobs]


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = reader.submit(lambda: next(items, None))
            yield item


@contextlib.contextmanager
def _side_by_side(items: list[Item]) -> Iterator[Callable[[Callable[[Item], object]], object]]:
    """Yields what does something to each item. Simulators share nothing and release the GIL."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        yield lambda act: list(pool.map(act, items)) if len(items) > 1 else act(items[0])
