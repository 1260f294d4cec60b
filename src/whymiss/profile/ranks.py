"""Where a rank's part of a job's profile goes.

The first rank to finish renames a whole profile into place, and the others rename their runs into
that. Only rename, mkdir and O_EXCL settle who was first: an NFS server makes them atomic, while its
clients cache what they read and may have no file locks.
"""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.mpi import Rank
from whymiss.profile.destination import Destination, check_vacant, rename
from whymiss.profile.layout import (
    FIRST,
    LAST,
    read_manifest,
    remove_manifest,
    run_directory,
    run_numbers,
    write_manifest,
)

_POLL = 0.02  # seconds, as are the next two
_LONGEST_TURN = 60  # a rank that takes longer over two renames has died
_LATEST_START = 60  # after which a profile that names no job is an earlier job's


@dataclass(frozen=True)
class RankDestination(Destination):
    rank: Rank = field(kw_only=True)

    def reserve(self) -> Path | None:
        """Makes the job's profile with no run in it yet, or finds the one that another rank made.

        None with --force, which replaces nothing until there is a result, and for a job without
        a key, whose profile could not be told from that of an earlier job that was killed.
        """
        if self.force or not self.rank.job.key:
            return None
        return self.save(lambda new: write_manifest(new, ["runs"], self.rank.job))

    def is_first(self, profile: Path) -> bool:
        """True for just one rank of those that have saved."""
        return _create(profile / FIRST)

    def is_last(self, profile: Path) -> bool:
        """True for just one rank, once all have saved."""
        return self._is_whole(profile) and _create(profile / LAST)

    def await_others(self, profile: Path, seconds: float) -> None:
        for _ in _polling(seconds):
            if self._is_whole(profile):
                break

    def _is_whole(self, profile: Path) -> bool:
        try:
            return len(run_numbers(profile)) >= self.rank.job.size
        except OSError:
            return False

    def _check(self, path: Path) -> None:
        try:
            check_vacant(path, self.force)
        except (WhymissError, OSError):
            if not self._is_ours(path):  # another rank may have finished already
                check_vacant(path, self.force)

    def _take(self, new: Path, path: Path) -> bool:
        if self._join(new, path):
            return True
        if not self.force:
            return super()._take(new, path) or self._join(new, path)
        # In turn, or a rank could replace the profile that another has just put there.
        with self._turn(path.parent) as has_turn:
            return self._join(new, path) or (has_turn and super()._take(new, path))

    def _take_number(self, new: Path, directory: Path) -> Path:
        taken = self._numbers(directory)
        for number in taken:
            if self._join(new, path := self._numbered(directory, number)):
                return path
        paths = (self._numbered(directory, n) for n in itertools.count(max(taken, default=0) + 1))
        return next(path for path in paths if rename(new, path) or self._join(new, path))

    def _join(self, new: Path, profile: Path) -> bool:
        run = run_directory(self.rank.number)
        is_reserving = not (new / run).exists()
        return self._is_ours(profile) and (is_reserving or rename(new / run, profile / run))

    def _is_ours(self, profile: Path) -> bool:
        """Whether it is this job's, and still lacks this rank."""
        try:
            # Opening a directory makes an NFS client check what it has cached of it.
            os.close(os.open(profile.parent, os.O_RDONLY))
            manifest = read_manifest(profile)
            if not manifest or manifest.job != self.rank.job:
                return False
            if not self.rank.job.key and profile.stat().st_mtime < self.started - _LATEST_START:
                return False
            return self.rank.number not in run_numbers(profile)
        except OSError:
            return False

    @contextlib.contextmanager
    def _turn(self, directory: Path) -> Iterator[bool]:
        lock = directory / f".whymiss-{self.rank.job.key}.lock"
        for _ in _polling(_LONGEST_TURN):
            with contextlib.suppress(FileExistsError):
                lock.mkdir()
                break
        else:
            yield False
            return
        try:
            yield True
        finally:
            with contextlib.suppress(OSError):
                lock.rmdir()


def release(reserved: Path) -> None:
    """Removes a profile in which no rank has saved. All must have ended."""
    with contextlib.suppress(OSError):
        if not run_numbers(reserved):
            remove_manifest(reserved)
            reserved.rmdir()


def _create(file: Path) -> bool:
    try:
        file.touch(exist_ok=False)
    except OSError:
        return False
    return True


def _polling(seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(_POLL)
        yield
