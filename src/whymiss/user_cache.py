"""A private directory for what is dear to work out again. Nothing depends on its being there.

Entries hold machine code that will run as the user, so one is believed only if nobody else can have
written it. Whatever goes wrong, the cache just seems empty.
"""

import contextlib
import hashlib
import os
import re
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

VARIABLE, OFF = "WHYMISS_CACHE", "off"
MAX_SIZE = 256 << 20  # bytes, in all
MAX_ENTRY_SIZE = MAX_SIZE // 2
CHECKSUM_SIZE = 4

_OWN_FILE = re.compile(r"[0-9a-f]{40}(\.[0-9a-f]{16})?")  # an entry, or one that is being written


def read(key: bytes) -> memoryview | None:
    with contextlib.suppress(OSError), _directory(create=False) as directory:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # a pipe must not hold us up
        with open(os.open(_name(key), flags, dir_fd=directory), "rb", buffering=0) as file:
            status = _check_private(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_ENTRY_SIZE:
                return None
            data = memoryview(file.readall())
            with contextlib.suppress(OSError):  # the disk may be read-only
                os.utime(file.fileno())
        if data[:CHECKSUM_SIZE] == _checksum(key, data[CHECKSUM_SIZE:]):
            return data[CHECKSUM_SIZE:]
    return None


def write(key: bytes, value: bytes) -> None:
    """The entry appears whole or not at all. Those used least recently make room for it."""
    if CHECKSUM_SIZE + len(value) > MAX_ENTRY_SIZE:
        return
    with contextlib.suppress(OSError), _directory(create=True) as directory:
        _shrink(directory, MAX_SIZE - CHECKSUM_SIZE - len(value))
        draft, flags = f"{_name(key)}.{os.urandom(8).hex()}", os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            with open(os.open(draft, flags, 0o600, dir_fd=directory), "wb") as file:
                file.writelines((_checksum(key, value), value))
            os.rename(draft, _name(key), src_dir_fd=directory, dst_dir_fd=directory)
        except BaseException:
            os.unlink(draft, dir_fd=directory)
            raise


def location() -> Path | None:
    """A relative path counts as none, as the XDG specification has it."""
    if not (chosen := os.environ.get(VARIABLE)):
        base = os.environ.get("XDG_CACHE_HOME", "")
        base = base if os.path.isabs(base) else os.path.join(os.environ.get("HOME", ""), ".cache")
        return Path(base, "whymiss") if os.path.isabs(base) else None
    return None if chosen == OFF else Path(chosen)


@contextlib.contextmanager
def _directory(create: bool) -> Iterator[int]:
    if not (path := location()):
        raise FileNotFoundError
    for each in (path.parent, path) if create else ():
        # Under sudo, HOME may be another user's, who could not use what we made there.
        if not each.exists() and _may_create_in(each.parent.stat()):
            each.mkdir(0o700, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        _check_private(descriptor)
        yield descriptor
    finally:
        os.close(descriptor)


def _may_create_in(directory: os.stat_result) -> bool:
    return directory.st_uid == os.geteuid() or bool(directory.st_mode & stat.S_ISVTX)


def _check_private(descriptor: int) -> os.stat_result:
    """An access list that lets others in shows in the group's bits."""
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise PermissionError
    return status


def _shrink(directory: int, size: int) -> None:
    files = []
    for name in filter(_OWN_FILE.fullmatch, os.listdir(directory)):
        with contextlib.suppress(FileNotFoundError):  # another run is at work too
            status = os.stat(name, dir_fd=directory, follow_symlinks=False)
            files.append((status.st_mtime_ns, status.st_size, name))
    for _, file_size, name in sorted(files, reverse=True):
        if (size := size - file_size) < 0:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name, dir_fd=directory)


def _name(key: bytes) -> str:
    return hashlib.blake2b(key, digest_size=20).hexdigest()


def _checksum(key: bytes, value: bytes | memoryview) -> bytes:
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(CHECKSUM_SIZE)
