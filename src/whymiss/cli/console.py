"""What the user of the command line sees of a run, a recording or a replay."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from whymiss.api.observer import Observer
from whymiss.cli import process
from whymiss.profile.destination import Destination
from whymiss.profile.ranks import RankDestination
from whymiss.report.progress import ProgressLine

if TYPE_CHECKING:
    from whymiss.mpi import Rank
    from whymiss.pipeline.record import Recorded

_GRACE = 10  # seconds that a rank which failed waits for the others


class Console(ProgressLine, Observer):
    status = 0  # the program's, as a shell gives it

    def __init__(self, counted: str = "accesses") -> None:
        super().__init__(counted)
        process.import_numpy()

    def ended(self, exit_status: int | None) -> None:
        process.ignore_interruptions()
        self.status = process.exit_status(exit_status)
        self.show("naming variables")

    def _interruptions(self) -> contextlib.AbstractContextManager[object]:
        """We exit as the program does, whatever signals there were."""
        return contextlib.nullcontext()

    def _saved(self, destination: Destination, path: Path) -> None:
        self.__exit__()
        if sys.stderr:
            with contextlib.suppress(OSError):  # nobody is listening, but the status still matters
                self._conclude_unless_replaced(destination, path)

    def _recorded(self, path: Path, recorded: "Recorded", rank: "Rank | None") -> None:
        from whymiss.report.recorded import print_recorded

        self.__exit__()
        if sys.stderr:
            with contextlib.suppress(OSError):
                print_recorded(path, recorded, rank)

    def _conclude_unless_replaced(self, destination: Destination, path: Path) -> None:
        try:
            self._conclude(destination, path)
        except Exception:  # of any kind, since files vanish under DuckDB
            if not destination.has_lost(path):
                raise
            self.say(f"Another run with --force has just replaced {path}.")

    def _conclude(self, destination: Destination, path: Path) -> None:
        from whymiss.report.summary import print_first_rank, print_summary

        instead_of = destination.path if destination.path != path else None
        if not isinstance(destination, RankDestination):
            print_summary(path, instead_of)
            return
        is_first = destination.is_first(path)
        if destination.is_last(path):
            print_summary(path, instead_of)
        elif is_first:
            print_first_rank(path, destination.rank)
        if self.status:  # once one rank exits with an error, mpirun kills those still saving
            destination.await_others(path, _GRACE)
