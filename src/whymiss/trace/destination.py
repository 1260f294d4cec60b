"""Where a new trace goes. It is written in place, so that a kill leaves what there is of it."""

import contextlib
import itertools
import os
from pathlib import Path
from typing import BinaryIO

from whymiss.errors import WhymissError
from whymiss.files import check_forced, check_room
from whymiss.mpi import Rank
from whymiss.profile.destination import stem_of
from whymiss.trace import container

SUFFIX = ".trace"


class TraceFile:
    def __init__(self, program: str, path: Path | None, force: bool, rank: Rank | None) -> None:
        """Refuses now what would otherwise fail only once the program runs."""
        self._stem = stem_of(path.stem if path else program)
        if rank:  # each has a file of its own
            part = f".rank{rank.number}"
            self._stem += part
            path = path and path.parent / f"{path.stem}{part}{path.suffix}"
        self.path = self.wanted = path
        self._force = force
        self._file: BinaryIO | None = None
        self._directory = Path(os.path.realpath(path)).parent if path else Path()
        try:
            check_room(self._directory, path if force else None)
            if path:
                self._check(path)
        except OSError as error:
            raise WhymissError(
                f"Cannot write a trace to {path or 'the current directory'}: {error.strerror}; "
                "choose another place with -o."
            ) from None

    def _check(self, path: Path) -> None:
        if not path.exists():
            return
        if not _is_replaceable(path):
            raise WhymissError(f"{path} exists and is not a trace; choose another name with -o.")
        check_forced(path, self._force)

    def open(self) -> BinaryIO:
        """If its place is taken, the trace gets a numbered one, at least until it has ended."""
        numbered = (self._directory / f"{self._stem}.{n}{SUFFIX}" for n in itertools.count(1))
        for path in itertools.chain([self.path] if self.path else [], numbered):
            try:
                self._file = file = path.resolve().open("xb", buffering=0)
            except FileExistsError:
                continue
            except OSError as error:
                raise WhymissError(f"Cannot create {path}: {error.strerror}.") from None
            self.path = path
            break
        return file

    def take_place(self, is_partial: bool) -> None:
        """For a trace that has been written to its end. A partial run costs no earlier trace."""
        if self._force and self.path and self.wanted and self.path != self.wanted:
            with contextlib.suppress(OSError):
                is_spared = is_partial and container.is_trace(self.wanted)
                if _is_replaceable(self.wanted) and not is_spared:
                    self.path.replace(self.wanted.resolve())
                    self.path = self.wanted

    def close(self) -> None:
        if self._file:
            self._file.close()


def _is_replaceable(path: Path) -> bool:
    """A recording on a disk that was already full leaves an empty file, as mktemp does."""
    return container.is_trace(path) or (path.is_file() and not path.stat().st_size)
