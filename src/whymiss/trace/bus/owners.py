"""Gives the requests of an HMTT trace their processes and virtual addresses."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whymiss.errors import WhymissError
from whymiss.trace.bus.page_table import PAGE_SHIFT, read_page_table
from whymiss.trace.bus.reverse_map import TAG, UNMAPPED, OutOfStep, ReverseMap


class Owners:
    """Process 0 has the frames that no page table maps. The others are numbered by rising pid."""

    def __init__(self, page_table: Path, trace: object) -> None:
        self._path, self._trace = page_table, trace
        self._entries = read_page_table(page_table)
        self._map = ReverseMap(self._entries)
        pids, indices = np.unique(self._entries.pids, return_inverse=True)
        self.pids: list[int | None] = [None, *pids.tolist()]  # by process
        self._processes = indices + 1  # by entry
        self._counts = np.zeros((len(indices), 2), np.int64)  # likewise: reads, writes
        self._unmapped = self._tags = 0

    def fill_in(self, requests: NDArray[Any]) -> NDArray[np.bool_]:
        """Says which are real requests, and not the tracer's own."""
        try:
            found = self._map.entries_of(requests["physical"])
        except OutOfStep:
            raise WhymissError(
                f"{self._trace} maps a page where {self._path} frees one; name the kernel trace "
                "that was recorded with it."
            ) from None
        mapped = np.flatnonzero(found >= 0)
        entries, offsets = found[mapped], requests["physical"][mapped] % (1 << PAGE_SHIFT)
        requests["process"][mapped] = self._processes[entries]
        requests["virtual"][mapped] = self._entries.pages[entries] << PAGE_SHIFT | offsets
        np.add.at(self._counts, (entries, requests["cause"][mapped] & 1), 1)
        self._unmapped += int((found == UNMAPPED).sum())
        self._tags += int((found == TAG).sum())
        is_real: NDArray[np.bool_] = found != TAG
        return is_real

    def pages(self) -> dict[str, NDArray[Any]]:
        """A row for each entry of a page table that some request went through."""
        used, entries = np.flatnonzero(self._counts.any(axis=1)), self._entries
        return {
            "process": self._processes[used],
            "pid": entries.pids[used],
            "address": entries.pages[used] << PAGE_SHIFT,
            "physical": entries.frames[used] << PAGE_SHIFT,
            "reads": self._counts[used, 0],
            "writes": self._counts[used, 1],
        }

    def notes(self) -> Iterator[str]:
        if self._unmapped:
            yield (
                "Process 0 stands for the kernel and all else that no page table maps; it made "
                f"{self._unmapped:,} of the requests."
            )
        if self._tags:
            yield f"The tracer's own requests are left out; the trace has {self._tags:,}."
        if count := self._map.unapplied:
            yield f"The trace ends before {count:,} of the changes in {self._path}."
        if count := self._map.contested:
            yield (
                f"{self._path} has no markers to time it by, so frames that several pages had "
                f"count as unmapped; it has {count:,}."
            )
