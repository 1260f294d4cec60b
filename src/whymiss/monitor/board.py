"""The private directory through which the ranks of a run and its server talk.

    link            the server's address, token included
    rank-R.json     a rank's latest reading
    ended/R         a symbolic link to the profile, once the rank has ended
    orders/pause    while measuring is paused
    orders/N        while the server waits for snapshot N
    snapshot-N/     a profile of the run so far, with done-R for each rank that has added its part

A reading appears whole or not at all. Nothing is locked, and news is looked for by opening a
file or listing a directory, both of which make an NFS client ask its server.
"""

import contextlib
import os
import shutil
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from whymiss.errors import WhymissError
from whymiss.monitor.readings import Reading
from whymiss.text import printable

PREFIX = ".whymiss-live-"
_PAUSE, _FAILURE = "pause", "failure"


class Orders(NamedTuple):
    pause: bool = False
    snapshot: int = 0  # the number of the one that is wanted, if any


@dataclass(frozen=True)
class Board:
    path: Path
    size: int  # ranks

    @classmethod
    def join(cls, shared: Path | None, rank: int, size: int) -> Self:
        """Makes it, unless another rank has. Without `shared`, it is a temporary directory."""
        try:
            path = shared or Path(tempfile.mkdtemp(prefix=PREFIX[1:]))
            path.mkdir(mode=0o700, exist_ok=True)
            _check_private(path)
            board = cls(path.absolute(), size)
            for folder in "orders", "ended":
                (path / folder).mkdir(exist_ok=True)
            # A job that was killed may have left these.
            board.profile_of(rank).unlink(missing_ok=True)
            for order in (path / "orders").iterdir() if rank == 0 else ():
                order.unlink()
        except OSError as error:
            raise WhymissError(
                f"Cannot make {error.filename or 'a directory'} for --live: {error.strerror}; "
                f"choose another place with {'-o' if shared else 'TMPDIR'}."
            ) from None
        return board

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def write_link(self, link: str) -> Path:
        return self._write("link", f"{link}\n".encode())

    def post(self, rank: int, reading: Reading) -> None:
        self._write(f"rank-{rank}.json", msgspec.json.encode(reading))

    def read(self, rank: int) -> tuple[Reading, int] | None:
        """With a stamp that changes whenever the rank posts."""
        try:
            with (self.path / f"rank-{rank}.json").open("rb") as file:
                stamp = os.fstat(file.fileno()).st_mtime_ns
                return msgspec.json.decode(file.read(), type=Reading), stamp
        except (OSError, msgspec.DecodeError):
            return None

    def profile_of(self, rank: int) -> Path:
        return self.path / "ended" / str(rank)

    def mark_ended(self, rank: int, profile: Path | None) -> None:
        self.profile_of(rank).symlink_to(profile.absolute() if profile else os.devnull)

    def have_all_ended(self) -> bool:
        return len(os.listdir(self.path / "ended")) >= self.size

    def orders(self) -> Orders:
        names = os.listdir(self.path / "orders")
        return Orders(_PAUSE in names, max(map(int, filter(str.isdecimal, names)), default=0))

    def order_pause(self, pause: bool) -> None:
        self._order(_PAUSE, pause)

    def order_snapshot(self, number: int, wanted: bool) -> None:
        self._order(str(number), wanted)

    def snapshot(self, number: int) -> Path:
        return self.path / f"snapshot-{number}"

    def mark_delivered(self, number: int, rank: int) -> None:
        with contextlib.suppress(OSError):  # the server has stopped waiting
            (self.snapshot(number) / f"done-{rank}").touch()

    def delivered(self, number: int) -> set[int]:
        return {int(path.name[5:]) for path in self.snapshot(number).glob("done-*")}

    def report_failure(self, number: int, cause: str) -> None:
        (self.snapshot(number) / _FAILURE).write_text(printable(cause), "utf-8")

    def failure(self, number: int) -> str | None:
        file = self.snapshot(number) / _FAILURE
        return file.read_text("utf-8") if file.exists() else None

    def _order(self, name: str, holds: bool) -> None:
        if holds:
            (self.path / "orders" / name).touch()
        else:
            (self.path / "orders" / name).unlink(missing_ok=True)

    def _write(self, name: str, content: bytes) -> Path:
        descriptor, scratch = tempfile.mkstemp(dir=self.path)  # for its owner's eyes only
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
            return Path(scratch).replace(self.path / name)
        except OSError:
            os.unlink(scratch)
            raise


def _check_private(path: Path) -> None:
    """Its name can be foreseen, so someone else may have made it."""
    status = path.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise WhymissError(
            f"{path} is not a directory that only you can read; "
            "remove it, or choose another place with -o."
        )
