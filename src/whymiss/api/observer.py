"""How a caller follows a run. The library itself prints nothing."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whymiss.mpi import Rank
    from whymiss.pipeline.record import Recorded
    from whymiss.profile.destination import Destination


class Observer:
    """Ignores all that it is told. Override what you want to hear of."""

    def count(self, accesses: int) -> None:
        """The accesses so far, some times a second."""

    def say(self, sentence: str) -> None:
        """What cannot wait for the end, such as the address of the live page."""

    def ended(self, exit_status: int | None) -> None:
        """The program of `run` has ended, and its profile is about to be written."""

    # The rest is for the command line.

    def _interruptions(self) -> AbstractContextManager[object]:
        """Surrounds a program's run and the saving of its result."""
        from whymiss.pipeline.interruptions import Postponement

        return Postponement()

    def _saved(self, destination: "Destination", path: Path) -> None:
        pass

    def _recorded(self, path: Path, recorded: "Recorded", rank: "Rank | None") -> None:
        pass
