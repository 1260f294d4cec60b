"""Reads the allocation log while the program writes it."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whymiss.capture.shared_memory import SharedFile
from whymiss.interpose import layout
from whymiss.interpose.layout import EVENT_MASK, Event, State

ENTRY = np.dtype(layout.Entry)

Entries = NDArray[Any]


class AllocationLog:
    def __init__(self) -> None:
        self.stacks: dict[int, list[int]] = {}  # return addresses, innermost first, by hash
        self.lost = 0  # entries, until the last that were taken
        self.is_thinned = False  # some were only a sample of a flood
        self._file = file = SharedFile("whymiss-allocations", layout.LOG_SIZE)
        self._summary = layout.Summary.from_buffer(file.view)
        self._chunks = np.frombuffer(file.view, layout.Chunk, layout.CHUNKS, layout.CHUNKS_OFFSET)
        entries = np.frombuffer(file.view, ENTRY, offset=layout.ENTRIES_OFFSET)
        self._entries = entries.reshape(layout.CHUNKS, layout.CHUNK_ENTRIES)
        self._taken = np.zeros(layout.CHUNKS, np.uint32)

    @property
    def environment(self) -> dict[str, str]:
        return {layout.LOG_VARIABLE: self._file.path}

    def stop(self) -> None:
        """What the program does from now on is not wanted."""
        self._summary.is_closed = True

    def close(self) -> None:
        self._file.close()

    def take(self, until: int, ended: Collection[int] = ()) -> dict[int, Entries]:
        """The entries before a time, in order, by process. `ended` are threads gone by then."""
        self._summary.tick += 1
        chunks, self.lost = self._chunks, int(self._summary.lost)
        chunks["state"][np.isin(chunks["tid"], list(ended))] = State.FULL
        is_full = chunks["state"] == State.FULL
        counts = chunks["count"].copy()  # after the states: a full chunk's count is final
        parts = defaultdict(list)
        for index in np.flatnonzero(counts > self._taken).tolist():
            new = self._entries[index, self._taken[index] : counts[index]]
            new = new[: np.searchsorted(new["time"], np.uint64(until))]
            self._taken[index] += len(new)
            parts[int(chunks["pid"][index])].append(new)
        taken = {pid: self._in_order(each) for pid, each in parts.items()}
        spent = np.flatnonzero(is_full & (counts == self._taken))
        self._taken[spent] = chunks["count"][spent] = chunks["tid"][spent] = 0
        chunks["state"][spent] = State.FREE
        return taken

    def _in_order(self, parts: list[Entries]) -> Entries:
        # As rows of words, which NumPy copies far faster than it does records.
        words = np.concatenate([part.view(np.uint64).reshape(-1, 4) for part in parts])
        entries = words.take(np.argsort(words[:, 0], kind="stable"), axis=0).view(ENTRY).ravel()
        events = entries["tag"] & EVENT_MASK
        self.is_thinned |= bool((events == Event.ALLOCATE_ONE_OF_MANY).any())
        for _, address, depth, tag in entries[events == Event.CALL].tolist():
            stack = self.stacks.setdefault(tag & ~EVENT_MASK, [])
            if depth == len(stack):
                stack.append(address)
        return entries
