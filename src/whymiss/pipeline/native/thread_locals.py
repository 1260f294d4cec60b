"""Names the samples that touch thread-local variables."""

import ctypes
from collections.abc import Sequence

import numpy as np

from whymiss.capture.memory import read_words
from whymiss.capture.shared_memory import libc
from whymiss.events.objects import Extent
from whymiss.pipeline.native.blocks import Blocks, Words
from whymiss.pipeline.sampled.inputs import Numbers
from whymiss.simulate.objects import Objects
from whymiss.symbols.elf import Elf
from whymiss.symbols.naming import Naming

SYS_GET_ROBUST_LIST = 274
CONTROL_BLOCK_ALIGNMENT, FARTHEST_LIST = 64, 2048
UNALLOCATED = 2**64 - 1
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


class LibraryLocals:
    """Where a library's lie depends on whether dlopen brought it, so each thread's table is read.

    The control block's second word points to that table, which has two words for each file with
    thread-locals, in the order of loading. See dtv_t in glibc's sysdeps/generic/dl-dtv.h.
    """

    def __init__(self, pid: int, files: Sequence[Elf], names: Naming, objects: Objects) -> None:
        """`files` are all that are loaded, the program first."""
        self._pid, self._names, self._objects = pid, names, objects
        self._files = [each for each in files if _size_of_locals(each)]
        self._first = int(self._files[:1] == list(files[:1]))  # the program's are named already
        self._sizes = np.array(list(map(_size_of_locals, self._files[self._first :])), np.uint64)
        self._starts: dict[int, list[int]] = {}  # by thread pointer
        self._variables: dict[int, ThreadLocals] = {}

    def attribute(
        self, pointers: Words, addresses: Words, objects: Numbers, offsets: Numbers
    ) -> None:
        distinct, rows = np.unique(pointers, return_inverse=True)
        if not len(self._sizes) or not len(distinct):
            return
        starts = np.array(list(map(self._starts_in, distinct.tolist())), np.uint64)[rows]
        is_inside = (addresses[:, None] - starts < self._sizes) & (starts != 0)
        for library in np.flatnonzero(is_inside.any(axis=0)).tolist():
            inside = addresses * is_inside[:, library]
            self._of(library).attribute(starts[:, library], inside, objects, offsets)

    def _starts_in(self, thread: int) -> list[int]:
        """0 for a block that the thread has not used yet. One that has ended keeps what it had."""
        [table] = read_words(self._pid, [thread + 8]) if thread else [None]
        if table:
            slots = range(1 + self._first, 1 + len(self._files))
            length, *words = read_words(self._pid, [table + 16 * slot for slot in (-1, *slots)])
            self._starts[thread] = [
                word if word and word != UNALLOCATED and slot <= (length or 0) else 0
                for slot, word in zip(slots, words, strict=True)
            ]
        return self._starts.get(thread, [0] * len(self._sizes))

    def _of(self, library: int) -> ThreadLocals:
        if library not in self._variables:
            path = self._files[self._first + library].path
            _, whole, *variables = self._names.thread_local_extents([(path, 0)])
            extents = [e._replace(start=e.start - whole.start) for e in (whole, *variables)]
            self._variables[library] = ThreadLocals(extents, self._objects)
        return self._variables[library]


def _size_of_locals(file: Elf) -> int:
    return file.thread_local_segment.memory_size if file.thread_local_segment else 0
