"""Runs a command under capture and writes its accesses to a trace."""

import contextlib
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whymiss.events.journal import Chunk, Ending
from whymiss.events.sites import Sites
from whymiss.pipeline.job import Job
from whymiss.pipeline.model import Model
from whymiss.pipeline.run import Progress, Tell, following
from whymiss.pipeline.scribe import LARGEST_CHUNK, Scribe
from whymiss.simulate import AddressSpace, Simulator, Thread
from whymiss.simulate.layouts import BUSY_FRAME
from whymiss.symbols.naming import Naming
from whymiss.trace import container
from whymiss.trace.destination import TraceFile
from whymiss.trace.glossary import GatheringNames
from whymiss.trace.recording import Beginning, Preface, sections

CHUNKS_IN_LIMIT = 32  # so that little of the room that the user allows is wasted


class Recorded(NamedTuple):
    ending: Ending
    accesses: int
    stopped: str | None  # why the trace ends before the program did


class CountingSimulator(Simulator):
    """Follows calls and heap blocks, which naming needs. Its clocks count accesses."""

    def add_thread(self, space: AddressSpace, process: int, thread: int, cpu: int) -> Thread:
        added = super().add_thread(space, process, thread, cpu)
        added.only_count()
        return added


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
    sites = Sites()
    names = GatheringNames(sites)
    job = Job(replace(model, build=_build_counter), sites, names, beginning.threads)
    recorder = _Recorder(job, names, beginning, file, limit, tell)
    followed = following(
        beginning.command, job, names, recorder.scribe, progress, tell, beginning.controls
    )
    with contextlib.closing(file), followed as ending:
        recorder.close(ending)
    return Recorded(ending, job.simulator.accesses, recorder.stopped)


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
        self._simulator, self._names = job.simulator, names
        self._beginning, self._file, self._limit, self._tell = beginning, file, limit, tell
        self._writer: container.Writer | None = None
        self._ending: Ending | None = None
        self._worker = ThreadPoolExecutor(1)  # compresses a chunk while the next is gathered
        self._writing: Future[None] = self._worker.submit(lambda: None)

    def close(self, ending: Ending) -> None:
        self._ending = ending
        self.scribe.flush()
        self._writing.result()

    def _take(self, chunk: Chunk) -> None:
        self._writing.result()
        if self.stopped:
            self.scribe.is_stopped = True
            return
        glossary = self._names.take_glossary(self._simulator.origins, self._busy_functions())
        preface = Preface(glossary, None if self._writer else self._beginning, self._ending)
        # Only now, so that a command that cannot start replaces no trace.
        self._writer = self._writer or container.Writer(self._file.open(), self._limit)
        self._writing = self._worker.submit(self._write, self._writer, preface, chunk)

    def _write(self, writer: container.Writer, preface: Preface, chunk: Chunk) -> None:
        try:
            writer.write(sections(preface, chunk))
            if preface.ending:
                writer.close()
        except container.Full as reason:
            self.stopped = str(reason)
            if not preface.ending:
                self._tell(f"The trace ends here, as {reason}. The program goes on.")

    def _busy_functions(self) -> list[int]:
        """A frame's accesses are among those of its function with its callees."""
        inclusive = self._simulator.results().inclusive
        accesses = np.bincount(inclusive["function"], inclusive["loads"] + inclusive["stores"])
        return np.flatnonzero(accesses >= BUSY_FRAME).tolist()
