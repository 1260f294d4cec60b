"""A simulated run, as a lookout sees it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from whymiss.events.journal import Ending
from whymiss.monitor.gauge import SPELL, Gauge
from whymiss.monitor.lookout import Lookout
from whymiss.monitor.readings import Figures
from whymiss.pipeline.job import Job
from whymiss.pipeline.outcome import Outcome

if TYPE_CHECKING:
    from whymiss.profile.writer import Run

Tabulate = Callable[[Sequence[Outcome]], Sequence["Run"]]


class Simulation:
    """Readings are of the first job, and snapshots and pauses of all."""

    def __init__(self, lookout: Lookout, command: list[str], tabulate: Tabulate) -> None:
        self._lookout, self._command, self._tabulate = lookout, command, tabulate
        self.tick = lookout.tick

    def attach(self, jobs: Sequence[Job], catch_up: Callable[[], None]) -> None:
        self._jobs, self._catch_up, self._gauge = jobs, catch_up, Gauge(jobs[0])
        self._lookout.watch(self)

    @property
    def is_paused(self) -> bool:
        return self._jobs[0].is_paused

    def set_paused(self, is_paused: bool) -> None:
        self._catch_up()
        for job in self._jobs:
            job.set_paused(is_paused)

    @property
    def is_surveying(self) -> bool:
        return self._gauge.is_surveying

    def begin_survey(self) -> None:
        self._gauge.begin()

    def survey(self, seconds: float = SPELL) -> bool:
        return self._gauge.advance(seconds)

    def figures(self) -> Figures:
        job, gauge = self._jobs[0], self._gauge
        progress = len(job.running), job.seconds, job.simulator.accesses, job.left_out
        counts = gauge.totals, gauge.variables, gauge.traffic
        return Figures(self._command, job.simulator.machine, *progress, *counts)

    def runs_so_far(self, note: str) -> Sequence["Run"]:
        self._catch_up()
        for job in self._jobs:
            for feed in list(job.feeds):
                feed.hand_over()
        ending = Ending(None, False, [], [note])
        return self._tabulate([job.outcome(self._command, ending) for job in self._jobs])
