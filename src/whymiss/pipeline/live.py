"""Feeds a running process to a job, and answers what it asks meanwhile."""

from functools import partial

from whymiss.capture.process import Process
from whymiss.capture.ring import Ring
from whymiss.capture.session import Adopter
from whymiss.events.journal import Birth
from whymiss.events.records import Control
from whymiss.pipeline.feed import Feed, Forked
from whymiss.pipeline.job import Job
from whymiss.pipeline.schedule import Schedule
from whymiss.pipeline.scribe import Scribe, Transcript
from whymiss.symbols.names import Names
from whymiss.symbols.snapshot import Snapshot


class LiveProcess:
    def __init__(
        self, job: Job, names: Names, scribe: Scribe | None, forked: Forked | None, process: Process
    ) -> None:
        self._job, self._names, self._scribe, self._process = job, names, scribe, process
        self._schedule = Schedule(process)
        number = forked.info.process if forked else job.next_number()
        birth = Birth(number, process.pid, process.parent_pid, process.executable)
        if not forked:
            birth.load_order = process.load_order
            birth.mappings = [
                each._replace(path=names.latest(each.path)) if each.is_executable else each
                for each in process.memory.mappings()
            ]
        self._feed = Feed(job, birth, forked, self._schedule)
        self._feed.on_module = self._ask_for_pauses
        self._transcript = scribe and Transcript(scribe, birth, self._schedule)
        for path, _ in self._feed.mappings.modules:
            self._ask_for_pauses(path)

    def _ask_for_pauses(self, module: str) -> None:
        header = self._process.header
        header.wants_pauses = header.wants_pauses or self._names.wants_pauses(module)

    def advance(self) -> bool:
        if self._scribe:
            self._scribe.flush_if_large()
        return self._schedule.advance()

    def pause(self, registers: dict[str, int]) -> None:
        self._schedule.drain()
        mappings, origins = self._feed.mappings, self._job.simulator.origins
        thread = Snapshot(registers)
        self._names.observe(self._process.pid, mappings.modules, thread, mappings.space, origins)

    def fork(self, ring: Ring) -> Adopter:
        self._schedule.drain()
        child = self._job.next_number()
        if self._transcript:
            self._transcript.mark(ring, Control.FORK, child)
        forked = self._feed.fork(self._schedule.lanes[ring.number], child)
        return self._adopter(forked)

    def _adopter(self, forked: Forked) -> Adopter:
        return partial(LiveProcess, self._job, self._names, self._scribe, forked)

    def cpu(self, ring: Ring) -> int:
        self._schedule.drain()
        lane = self._schedule.lanes[ring.number]
        return self._job.binding.shown_as(lane.info.cpu, lane.affinity)

    def close(self) -> None:
        self._feed.close()
        if self._transcript:
            self._transcript.close()
        self._schedule.disband()
        del self._feed
