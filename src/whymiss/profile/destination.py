"""Where a new profile goes. It appears there whole or not at all, and destroys nothing unasked."""

import errno
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from whymiss.errors import WhymissError
from whymiss.files import check_forced, check_room, exchange
from whymiss.profile.layout import foreign_entry, read_manifest

_SUFFIX = ".whymiss"


@dataclass(frozen=True)
class Destination:
    stem: str  # of numbered names
    path: Path | None = None  # None for the next numbered name in the current directory
    force: bool = False
    started: float = 0  # by the file system's clock, which need not be this computer's
    _saved: set[int] = field(default_factory=set, compare=False)  # inodes

    @classmethod
    def checked(cls, program: str, path: Path | None, force: bool, **more: Any) -> Self:
        """Refuses now what would otherwise fail only once the program has run."""
        destination = cls(stem_of(path.stem if path else program), path, force, **more)
        try:
            now = check_room(destination.directory, path if force else None)
            destination = replace(destination, started=now)
            if path is not None:
                destination._check(path)
        except OSError as error:
            raise WhymissError(
                f"Cannot write a profile to {path or 'the current directory'}: {error.strerror}; "
                "choose another place with -o."
            ) from None
        return destination

    def save(self, write: Callable[[Path], None], *, is_partial: bool = False) -> Path:
        """Has `write` fill a directory, and returns where that ended up.

        A run can take hours, so if its place has been taken or lost meanwhile it gets another.
        So does one that was cut short, if it would cost an earlier one that was not.
        """
        if is_partial and self.force and self.path and _is_complete(self.path):
            return replace(self, force=False).save(write)
        try:
            return self._save_in(self.directory, write, self.path)
        except OSError:
            pass
        try:
            return self._save_in(Path(tempfile.gettempdir()), write, None)
        except OSError as error:
            raise WhymissError(
                f"Cannot write the profile: {error.strerror or error}; "
                "free some space or choose another place with -o."
            ) from None

    def has_lost(self, path: Path) -> bool:
        """Whether what was saved there has since given way to another run's profile."""
        return self.force and not (path.exists() and path.stat().st_ino in self._saved)

    @property
    def directory(self) -> Path:
        return Path(os.path.realpath(self.path)).parent if self.path else Path()

    def _save_in(self, directory: Path, write: Callable[[Path], None], path: Path | None) -> Path:
        with tempfile.TemporaryDirectory(
            prefix=".whymiss-", dir=directory, ignore_cleanup_errors=True
        ) as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            write(new)
            self._saved.add(new.stat().st_ino)
            if path is not None and self._take(new, Path(os.path.realpath(path))):
                return path
            return self._take_number(new, directory)

    def _check(self, path: Path) -> None:
        check_vacant(path, self.force)

    def _take(self, new: Path, path: Path) -> bool:
        try:
            check_vacant(path, self.force)
        except WhymissError:
            return False
        return _replace(new, path) if self.force and path.exists() else rename(new, path)

    def _take_number(self, new: Path, directory: Path) -> Path:
        number = max(self._numbers(directory), default=0) + 1
        while not rename(new, numbered := self._numbered(directory, number)):
            number += 1
        return numbered

    def _numbered(self, directory: Path, number: int) -> Path:
        return directory / f"{self.stem}.{number}{_SUFFIX}"

    def _numbers(self, directory: Path) -> list[int]:
        numbered = re.compile(rf"{re.escape(self.stem)}\.([0-9]{{1,9}}){re.escape(_SUFFIX)}")
        matches = map(numbered.fullmatch, os.listdir(directory))
        return sorted(int(match[1]) for match in matches if match)


def stem_of(program: str) -> str:
    return re.sub(r"[^\w.+-]", "_", Path(program).name).lstrip(".-")[:50] or "profile"


def check_vacant(path: Path, force: bool) -> None:
    if not path.exists():
        return
    if read_manifest(path) is None:
        raise WhymissError(f"{path} exists and is not a profile; choose another name with -o.")
    check_forced(path, force)
    if foreign := foreign_entry(path):
        raise WhymissError(
            f"{path} holds {foreign}, which is not part of a profile; "
            "move that away or choose another name with -o."
        )


def _is_complete(path: Path) -> bool:
    from whymiss.profile.reader import open_profile

    try:
        with open_profile(path) as profile:
            return not profile.is_partial()
    except WhymissError:
        return False


def _replace(new: Path, path: Path) -> bool:
    """The old profile ends up in the scratch directory, and is removed with that."""
    if exchange(new, path):
        return True
    path.rename(old := new.with_name("old"))
    try:
        return rename(new, path)
    except BaseException:
        old.rename(path)
        raise


def rename(directory: Path, path: Path) -> bool:
    """False if the name is taken. rename(2) lets a directory replace only an empty directory."""
    try:
        directory.rename(path)
    except OSError as error:
        # On NFS, a request that is sent again fails if the first succeeded: BUGS in rename(2).
        if not directory.exists() and path.exists():
            return True
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
            return False
        raise
    return True
