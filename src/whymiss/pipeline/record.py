"""Runs a command under capture and writes its accesses to a trace."""

import contextlib
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

from whymiss.events.journal import Chunk, Ending
from whymiss.events.sites import Sites
from whymiss.pipeline.job import Job, Progress
from whymiss.pipeline.model import Model
from whymiss.pipeline.run import Tell, following
from whymiss.pipeline.scribe import LARGEST_CHUNK, Scribe
from whymiss.simulate import AddressSpace, Simulator, Thread
from whymiss.simulate.layouts import BUSY_FRAME
from whymiss.symbols.naming import Naming
from whymiss.trace import container
from whymiss.trace.destination import TraceFile
from whymiss.trace.effort import Effort
from whymiss.trace.glossary import GatheringNames
from whymiss.trace.recording import EVENTS, Beginning, Preface, sections

CHUNKS_IN_LIMIT = 32  # so that little of the room that the user allows is wasted


class Recorded(NamedTuple):
    ending: Ending
    accesses: int
    stopped: str | None  # why the trace ends before the program did
    instead_of: Path | None  # where it was meant to go, if it is not there


class CountingSimulator(Simulator):
    """Follows calls and heap blocks, which naming needs. Its clocks count accesses."""

    def add_thread(self, space: AddressSpace, process: int, thread: int, cpu: int) -> Thread:
        added = super().add_thread(space, process, thread, cpu)
        added.only_count()
        return added

    def busy_functions(self) -> list[int]:
        """A frame's accesses are among those of its function with its callees."""
        accesses: Counter[int] = Counter()
        for tally, _ in self._all_threads():
            for function, loads, stores, *_ in tally.inclusive:
                accesses[function] += loads + stores
        return sorted(function for function, count in accesses.items() if count >= BUSY_FRAME)


def _build_counter(model: Model, sites: Sites, names: Naming) -> Simulator:
    return CountingSimulator(model.machine, sites, names.frame_layout)


def record_command(
    beginning: Beginning,
    model: Model,
    file: TraceFile,
    limit: int | None = None,
    progress: Progress = lambda accesses: None,
    tell: Tell = lambda sentence: None,
) -> Recorded:
    """The model only decides which CPUs the program is shown."""
    # Once glibc has freed so large a block it reuses smaller ones, and faults in no more chunks.
    bytes(6 * LARGEST_CHUNK)
    sites = Sites()
    names = GatheringNames(sites)
    job = Job(replace(model, build=_build_counter), sites, names, beginning.threads)
    recorder = _Recorder(job, names, beginning, file, limit, tell)
    followed = following(
        beginning.command, job, names, recorder.scribe, progress, tell, beginning.controls
    )
    with contextlib.closing(file), followed as ending:
        recorder.close(ending)
    instead_of = file.wanted if file.wanted != file.path else None
    return Recorded(ending, job.simulator.accesses, recorder.stopped, instead_of)


class _Recorder:
    def __init__(
        self,
        job: Job,
        names: GatheringNames,
        beginning: Beginning,
        file: TraceFile,
        limit: int | None,
        tell: Tell,
    ) -> None:
        size = min(limit // CHUNKS_IN_LIMIT, LARGEST_CHUNK) if limit else LARGEST_CHUNK
        self.scribe = Scribe(self._take, size)
        self.stopped: str | None = None
        self._simulator, self._names = cast(CountingSimulator, job.simulator), names
        self._beginning, self._file, self._limit, self._tell = beginning, file, limit, tell
        self._writer: container.Writer | None = None
        self._ending: Ending | None = None
        self._effort = Effort(is_room_limited=limit is not None)
        self._worker = ThreadPoolExecutor(1)  # compresses a chunk while the next is gathered
        self._writing: Future[None] = self._worker.submit(lambda: None)

    def close(self, ending: Ending) -> None:
        self._ending = ending
        self.scribe.flush()
        self._writing.result()
        if self._writer and not self._writer.has_failed:
            self._file.take_place(ending.partial)

    def _take(self, chunk: Chunk) -> None:
        self._writing.result()
        if self.stopped:
            self.scribe.is_stopped = True
            return
        simulator = self._simulator
        glossary = self._names.take_glossary(simulator.origins, simulator.busy_functions())
        preface = Preface(glossary, None if self._writer else self._beginning, self._ending)
        # Only now, so that a command that cannot start leaves no file.
        self._writer = self._writer or container.Writer(self._file.open(), self._limit)
        light = [EVENTS] if self._effort.is_light(self._writer.size, simulator.accesses) else []
        self._writing = self._worker.submit(self._write, self._writer, preface, chunk, light)

    def _write(
        self, writer: container.Writer, preface: Preface, chunk: Chunk, light: list[str]
    ) -> None:
        try:
            writer.write(sections(preface, chunk), light)
            if preface.ending:
                writer.close()
        except container.Full as reason:
            self.stopped = str(reason)
            if not preface.ending:
                self._tell(f"The trace ends here, as {reason}. The program goes on.")
