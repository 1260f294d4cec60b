"""The part of the monitor that is inside a run: it posts readings and carries out orders."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from whymiss import mpi
from whymiss.errors import WhymissError
from whymiss.monitor.board import PREFIX, Board
from whymiss.monitor.courier import Courier
from whymiss.monitor.host import Host
from whymiss.monitor.readings import Figures, Rank, Reading, State
from whymiss.monitor.snapshots import Snapshots
from whymiss.profile.destination import Destination
from whymiss.profile.layout import LIVE
from whymiss.profile.ranks import RankDestination, release
from whymiss.text import printable

if TYPE_CHECKING:
    from whymiss.profile.writer import Run

PERIOD = 1  # seconds between readings
FAREWELL = 2  # seconds that the server has to tell its clients of the end
_POLL = 0.02


class Subject(Protocol):
    """A run that is watched. Its figures are those of its last survey."""

    @property
    def is_paused(self) -> bool: ...
    @property
    def is_surveying(self) -> bool: ...
    def set_paused(self, is_paused: bool) -> None: ...
    def begin_survey(self) -> None: ...
    def figures(self) -> Figures: ...

    def survey(self, seconds: float = ...) -> bool:
        """Goes on with it for a short spell. Says whether that completed it."""

    def runs_so_far(self, note: str) -> Sequence["Run"]:
        """The subject need not survive this."""


class Lookout:
    def __init__(
        self,
        destination: Destination,
        rank: mpi.Rank | None,
        port: int,
        tell: Callable[[str], None],
    ) -> None:
        self._rank = rank.number if rank else 0
        self._reserved = destination.reserve() if isinstance(destination, RankDestination) else None
        beside = rank and destination.directory / f"{PREFIX}{rank.job.key or destination.stem}"
        shared = self._reserved / LIVE if self._reserved else beside
        self._board = Board.join(shared, self._rank, rank.job.size if rank else 1)
        try:
            self._host = Host(self._board, port, tell) if self._rank == 0 else None
        except (WhymissError, OSError) as error:
            self._board.remove()
            if isinstance(error, WhymissError):
                raise
            raise WhymissError(
                f"Cannot start the live server: {error.strerror}; run without --live."
            ) from None
        self._courier = Courier(self._board, self._rank)
        self._snapshots = Snapshots(self._board, self._rank)
        self._subject: Subject | None = None
        self._state = State.STARTING
        self._due = 0.0
        self._exit_status: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """While other ranks run, the server stays for them. The last to end clears up."""
        if not self._state.is_over:
            self.end(None)
        try:
            if not self._board.have_all_ended():
                return
        except OSError:  # the server has cleared up already
            pass
        deadline = time.monotonic() + FAREWELL
        while self._board.path.exists() and time.monotonic() < deadline:
            time.sleep(_POLL)
        if self._host:
            self._host.stop()
        self._board.remove()
        if self._reserved:
            release(self._reserved)

    def watch(self, subject: Subject) -> None:
        self._subject = subject

    def introduce(self) -> None:
        """Posts what is being measured, before there are any counts."""
        self._post()

    def tick(self) -> None:
        orders, subject, now = self._courier.orders, self._subject, time.monotonic()
        assert subject
        if orders.pause != subject.is_paused:
            subject.set_paused(orders.pause)
            subject.begin_survey()
        if now >= self._due:
            self._due = max(self._due + PERIOD, now + PERIOD / 2)
            if subject.is_surveying:
                self._post()  # with the last survey's counts
            else:
                subject.begin_survey()
            if self._host:
                self._host.check()
        if subject.survey():
            # Only now, so that the counts of a reading that says "paused" stand still.
            self._state = State.PAUSED if subject.is_paused else State.RUNNING
            self._post()
        self._snapshots.follow(orders.snapshot, self._write_snapshot)

    def saving(self, exit_status: int | None) -> None:
        self._snapshots.close()
        assert self._subject
        self._subject.begin_survey()
        self._subject.survey(math.inf)
        self._state, self._exit_status = State.SAVING, exit_status
        self._post()

    def end(self, profile: Path | None) -> None:
        """Without a profile, whymiss itself has failed."""
        self._snapshots.close()
        self._state = State.ENDED if profile else State.LOST
        self._post(profile)
        with contextlib.suppress(OSError):
            self._board.mark_ended(self._rank, profile)
        self._courier.close(FAREWELL)

    def _post(self, profile: Path | None = None) -> None:
        if not self._subject:
            return
        figures, host = self._subject.figures(), printable(os.uname().nodename)
        machine = figures.machine
        progress = figures.seconds, figures.accesses, figures.left_out, figures.totals
        self._courier.reading = Reading(
            self._state,
            [Rank(self._rank, self._state, host, figures.threads, *progress, self._exit_status)],
            list(map(printable, figures.command)),
            printable(machine.name),
            machine.nodes,
            machine.caches[-1].line,
            *progress,
            figures.variables,
            figures.traffic,
            printable(str(profile.absolute())) if profile else None,
            figures.sampler,
        )

    def _write_snapshot(self, directory: Path) -> None:
        """In a forked copy."""
        from whymiss.profile.writer import write_profile

        assert self._subject
        note = f"This is a snapshot, taken {self._subject.figures().seconds:,.0f} s into the run."
        write_profile(directory, self._subject.runs_so_far(note))
