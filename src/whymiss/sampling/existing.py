"""Records for the threads and mappings that were there before sampling began."""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from whymiss.kernel.files import Mapping, read_mappings
from whymiss.sampling import abi
from whymiss.sampling.abi import Record, pack_record, pack_text
from whymiss.sampling.records import COMM, LONGEST_PATH, MMAP, MMAP2
from whymiss.sampling.targets import threads_of

TRAILER = bytes(32)  # the thread, time, CPU and id of a live event's record, all left zero


def existing_records(pid: int) -> Iterator[bytes]:
    """Gives what it may read: the process can end, and another user's has no readable maps."""
    for tid in threads_of(pid):
        with suppress(OSError):
            name = os.fsdecode(Path(f"/proc/{pid}/task/{tid}/comm").read_bytes()[:-1])
            yield pack_record(Record.COMM, 0, COMM.pack(pid, tid) + pack_text(name) + TRAILER)
    yield from (_record_of(pid, mapping) for mapping in read_mappings(pid))


def _record_of(pid: int, mapping: Mapping) -> bytes:
    start, end, permissions, offset, path = mapping
    flags = mmap.MAP_SHARED if "s" in permissions else mmap.MAP_PRIVATE
    body = MMAP.pack(pid, pid, start, end - start, offset)
    body += MMAP2.pack(0, b"", mapping.protection, flags)
    body += pack_text(path[: LONGEST_PATH - 8] or "//anon")
    misc = abi.USER_MODE | (0 if "x" in permissions else abi.MMAP_DATA)
    return pack_record(Record.MMAP2, misc, body + TRAILER)
