"""Runs a command under capture and simulates its accesses as they come."""

import contextlib
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol

from whymiss.capture.layout import MAX_THREADS
from whymiss.capture.session import Session
from whymiss.capture.topology import Topology
from whymiss.errors import WhymissError
from whymiss.events.controls import NO_CONTROLS, Controls
from whymiss.events.journal import Chunk, Ending, Unfollowed
from whymiss.events.sites import Sites
from whymiss.pipeline.interruptions import outliving_interruptions
from whymiss.pipeline.job import Job, Progress
from whymiss.pipeline.live import LiveProcess
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.player import Player
from whymiss.pipeline.scribe import Scribe
from whymiss.symbols.names import Names

if TYPE_CHECKING:  # exact runs need not load it
    from whymiss.pipeline.fast.bursts import Bursts

TICKS_BEFORE_TELLING = 10
_TURN = threading.RLock()  # a session sets limits of the whole process, and then restores them

Tell = Callable[[str], None]  # is given a sentence that cannot wait for the end


class Watcher(Protocol):
    """Looks on while a command runs."""

    def attach(self, jobs: Sequence[Job], catch_up: Callable[[], None]) -> None:
        """`catch_up` brings the other jobs level with the first."""

    def tick(self) -> None:
        """Called some times a second, when no record is half consumed."""


def profile_command(
    command: list[str],
    models: Sequence[Model],
    threads: int | None = None,
    progress: Progress = lambda accesses: None,
    tell: Tell = lambda sentence: None,
    watcher: Watcher | None = None,
    controls: Controls = NO_CONTROLS,
) -> list[Outcome]:
    """The first model sets the schedule, and the others play what it did."""
    sites = Sites()
    names = Names(sites)
    jobs = [Job(model, sites, names, threads) for model in models]
    players = [Player(job) for job in jobs[1:]]

    def deliver(chunk: Chunk) -> None:
        for player in players:
            player.play(chunk)

    def tick(accesses: int) -> None:
        progress(accesses)
        if watcher:
            watcher.tick()

    scribe = Scribe(deliver) if players else None
    if watcher:
        watcher.attach(jobs, scribe.flush if scribe else lambda: None)
    with following(command, jobs[0], names, scribe, tick, tell, controls) as ending:
        if scribe:
            scribe.flush()
        for player in players:
            player.finish()
        return [job.outcome(command, ending) for job in jobs]


def estimate_command(
    command: list[str],
    model: Model,
    threads: int | None = None,
    progress: Progress = lambda accesses: None,
    tell: Tell = lambda sentence: None,
    controls: Controls = NO_CONTROLS,
    has_peers: bool = False,
) -> Outcome:
    """Simulates only bursts of the run, and scales them up. Peers are other MPI ranks."""
    from whymiss.pipeline.fast.bursts import Bursts

    sites = Sites()
    names = Names(sites)
    job = Job(model, sites, names, threads)
    with (
        contextlib.closing(Bursts(job, names, has_peers)) as bursts,
        following(command, job, names, None, progress, tell, controls, bursts) as ending,
    ):
        return bursts.estimate(job.outcome(command, ending))


@contextlib.contextmanager
def following(
    command: list[str],
    job: Job,
    names: Names,
    scribe: Scribe | None,
    progress: Progress,
    tell: Tell,
    controls: Controls = NO_CONTROLS,
    bursts: "Bursts | None" = None,
) -> Iterator[Ending]:
    """Runs the command to its end. Until the block ends too, no signal interrupts whymiss."""
    machine, threads = job.simulator.machine, job.binding.threads
    if threads is not None and not 0 < threads < MAX_THREADS:
        raise WhymissError(f"Cannot run {threads} threads; ask for 1 to {MAX_THREADS - 1:,}.")
    lingering_ticks = itertools.count()

    def tick() -> None:
        if session.lingering and next(lingering_ticks) == TICKS_BEFORE_TELLING:
            left = ", ".join(sorted(set(session.lingering)))
            tell(f"The command has ended; waiting for {left}. Ctrl-C ends the wait.")
        while session.warnings:
            tell(session.warnings.pop(0))
        if scribe:
            scribe.flush_if_due()
        progress(job.simulator.accesses)

    is_host = machine.name == "host" and machine.cpus == os.cpu_count()
    shown = job.binding.shown if threads or not is_host else ()
    topology = Topology(machine, shown)
    if bursts:
        session = bursts.open_session(topology, controls)
    else:
        adopt = partial(LiveProcess, job, names, scribe, None)
        session = Session(job.sites, topology, adopt, controls)
    with _TURN, outliving_interruptions(session.interrupt):
        status = session.run(command, {"OMP_NUM_THREADS": str(threads)} if threads else {}, tick)
        if job.stalls:
            session.notes.add(
                f"{job.stalls:,} times a thread sent nothing for so long that the others went on "
                "without it, so waits and sharing around those moments are less exact."
            )
        unfollowed = [Unfollowed(*entry) for entry in session.unfollowed]
        yield Ending(status, status < 0 or session.was_cut_short, unfollowed, sorted(session.notes))
