"""What saving a result needs of the file system."""

import ctypes
import errno
import os
import tempfile
from pathlib import Path

from whymiss.errors import WhymissError

LEAST_ROOM = 256 << 10  # bytes; about the result of the smallest program
AT_FDCWD, RENAME_EXCHANGE = -100, 2


def check_room(directory: Path, replaced: Path | None) -> float:
    """Raises now the OSError that saving would. Returns the time by the file system's own clock."""
    with tempfile.TemporaryFile(prefix=".whymiss-", dir=directory) as probe:
        probe.write(bytes(LEAST_ROOM))  # since statvfs knows nothing of quotas
        probe.flush()
        now = os.fstat(probe.fileno()).st_mtime
    if replaced and replaced.exists() and not os.access(replaced, os.W_OK, effective_ids=True):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return now


def check_forced(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise WhymissError(f"{path} exists; add --force to replace it, or choose another name.")


def exchange(one: Path, other: Path) -> bool:
    """Swaps two names in one step. False if that cannot be done, as on NFS."""
    first, second = os.fsencode(one), os.fsencode(other)
    return not ctypes.CDLL(None).renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE)
