"""Names the samples that touch a program's thread-local variables."""

import ctypes
from collections.abc import Sequence

import numpy as np

from whymiss.capture.memory import read_words
from whymiss.capture.shared_memory import libc
from whymiss.events.objects import Extent
from whymiss.pipeline.native.blocks import Blocks, Words
from whymiss.pipeline.sampled.inputs import Numbers
from whymiss.simulate.objects import Objects

SYS_GET_ROBUST_LIST = 274
CONTROL_BLOCK_ALIGNMENT, FARTHEST_LIST = 64, 2048
SOMEWHERE = 1 << 46  # stands in for a thread pointer that is not known


class ThreadPointers:
    """A sample has no fs base. But glibc tells the kernel of a list in the thread's control block,
    whose first word is its own address."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._known: dict[int, int] = {}

    def of(self, tids: Numbers) -> Words:
        """0 for a thread that had ended before it was first asked for."""
        distinct, rows = np.unique(tids, return_inverse=True)
        found = [self._known.get(tid) or self._find(tid) for tid in distinct.tolist()]
        return np.array(found, np.uint64)[rows]

    def _find(self, tid: int) -> int:
        head, length = ctypes.c_ulong(), ctypes.c_ulong()
        libc.syscall(SYS_GET_ROBUST_LIST, tid, ctypes.byref(head), ctypes.byref(length))
        step = CONTROL_BLOCK_ALIGNMENT
        places = [*range(head.value & -step, max(head.value - FARTHEST_LIST, 0), -step)]
        for place, word in zip(places, read_words(self._pid, places), strict=True):
            if word == place:
                return self._known.setdefault(tid, place)
        return 0


class ThreadLocals:
    """All threads' copies lie alike around their pointers, so one copy serves to look them up."""

    def __init__(self, extents: Sequence[Extent], objects: Objects) -> None:
        self._extents, self._objects = extents, objects
        self._low = min(each.start for each in extents)
        self._high = max(each.start + each.size for each in extents)
        self._copy: Blocks | None = None
        self._pointer = 0

    def attribute(
        self, pointers: Words, addresses: Words, objects: Numbers, offsets: Numbers
    ) -> None:
        places = (addresses - pointers).view(np.int64)
        rows = np.flatnonzero((self._low <= places) & (places < self._high) & (addresses != 0))
        if not len(rows):
            return
        if not self._copy:
            self._copy, self._pointer = Blocks(self._objects), int(pointers[rows[0]]) or SOMEWHERE
            self._copy.place(e._replace(start=e.start + self._pointer) for e in self._extents)
        for row in rows.tolist():
            address = self._pointer + int(places[row])
            if block := self._copy.block_at(address):
                objects[row], offsets[row] = block[2], address - block[0]
