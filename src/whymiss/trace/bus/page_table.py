"""Reads the changes to page tables that HMTT's kernel module records beside a bus trace.

Its authors' README and their reader, trace.cpp (github.com/ASG-ICT/SPEC2017-Trace), disagree. The
reader wants markers between the parts of the file, and splits an entry's last 8 bytes into a frame
of 24 bits and a page of 40. The README knows no markers, and gives 4 bytes to the page, then 4 to
the frame. So the markers say which layout a file has.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.errors import WhymissError
from whymiss.trace.foreign.compression import pieces
from whymiss.trace.foreign.source import explained

PAGE_SHIFT = 12
_ENTRY = np.dtype([("magic", "u1"), ("pid", "<u4"), ("pages", "<u8")])
_SET, _FREE, _OF_DIRECTORIES = 0xEC, (0xFC, 0x22, 0x33), (0xED, 0xFD)
_BEGIN, _DUMP, _DUMPED, _END = b"@#&$"
_MARKER_SIZE = 16


class PageTableTrace(NamedTuple):
    """A column for each field of the entries."""

    is_set: NDArray[np.bool_]  # or else it frees the frame
    pids: NDArray[np.int64]
    pages: NDArray[np.uint64]
    frames: NDArray[np.uint64]
    dumped: int | None  # how many held at the start; None if tags do not time the others


def read_page_table(path: Path) -> PageTableTrace:
    with explained(path), path.open("rb") as file:
        try:
            data = b"".join(pieces(file))
        except EOFError:
            raise WhymissError(f"{path} is cut short; copy or make it again.") from None
    parts = _parts(data)
    has_markers = len(parts) > 1
    kept = (_DUMP, _DUMPED) if has_markers else (None,)
    entries = [_entries(path, data, *parts.get(marker, (0, 0))) for marker in kept]
    whole = np.concatenate(entries)
    if not len(whole):
        raise WhymissError(f"{path} maps no page; name the kernel trace (.kt) that HMTT recorded.")
    words = whole["pages"]
    pages, frames = (words >> 24, words % 2**24) if has_markers else (words % 2**32, words >> 32)
    dumped = len(entries[0]) if has_markers else None
    return PageTableTrace(
        whole["magic"] == _SET, whole["pid"].astype(np.int64), pages, frames, dumped
    )


def _parts(data: bytes) -> dict[int | None, tuple[int, int]]:
    """Where the entries that follow each marker start and end."""
    parts: dict[int | None, tuple[int, int]] = {}
    marker, start = None, 0
    while marker != _END:
        magics = np.frombuffer(data, np.uint8)[start :: _ENTRY.itemsize]
        awaited = [each for each in (_BEGIN, _DUMP, _DUMPED, _END) if each not in (*parts, marker)]
        found = np.flatnonzero(np.isin(magics, awaited))
        end = start + int(found[0]) * _ENTRY.itemsize if len(found) else len(data)
        if end == len(data) or not data.startswith(data[end : end + 1] * _MARKER_SIZE, end):
            return parts | {marker: (start, len(data))}
        parts[marker] = start, end
        marker, start = data[end], end + _MARKER_SIZE
    return parts | {_END: (start, start)}


def _entries(path: Path, data: bytes, start: int, end: int) -> NDArray[Any]:
    count, rest = divmod(end - start, _ENTRY.itemsize)
    entries = np.frombuffer(memoryview(data)[start : end - rest], _ENTRY)
    is_known = np.isin(entries["magic"], [_SET, *_FREE, *_OF_DIRECTORIES])
    if rest or not is_known.all():
        first = count if is_known.all() else int(is_known.argmin())
        raise WhymissError(
            f"The entry at byte {start + first * _ENTRY.itemsize:,} of {path} "
            f"{'is cut short' if first == count else 'neither maps nor frees a page'}; "
            "name the kernel trace (.kt) that HMTT recorded, undamaged."
        )
    return entries[~np.isin(entries["magic"], _OF_DIRECTORIES)]
