# cython: infer_types=True
"""Containers that work without the GIL. All start as zeros and cost nothing until touched."""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.posix import mman
from cython.cimports.whymiss.simulate.containers import LEAF_CELLS, peek
from cython.cimports.whymiss.simulate.native import MREMAP_MAYMOVE, Entry, p_u8, probe, status, u64

PAGE = cython.declare(cython.const[u64], 4096)


class Buffer:
    """Bytes that can grow. They move when they do."""

    def __init__(self, size: u64 = 0) -> None:
        self.data: p_u8 = NULL
        self.size: u64 = 0
        self.reserve(max(size, PAGE))

    def __dealloc__(self) -> None:
        if self.size:
            mman.munmap(self.data, self.size)

    def reserve(self, size: u64) -> p_u8:
        return self.data if size <= self.size else self.grow(size)

    def grow(self, size: u64) -> p_u8:
        size = max(size, 2 * self.size)
        size += -size % PAGE
        if self.size:
            data = mman.mremap(self.data, self.size, size, MREMAP_MAYMOVE)
        else:
            flags = mman.MAP_PRIVATE | mman.MAP_ANONYMOUS | mman.MAP_NORESERVE
            data = mman.mmap(NULL, size, mman.PROT_READ | mman.PROT_WRITE, flags, -1, 0)
        if data == mman.MAP_FAILED:
            raise MemoryError
        self.data, self.size = cast(p_u8, data), size
        return self.data

    def use_huge_pages(self) -> None:
        """For what is read at random: it spares the host's own TLB."""
        mman.madvise(self.data, self.size, mman.MADV_HUGEPAGE)

    def copy(self) -> Buffer:
        twin: Buffer = Buffer(self.size)
        memcpy(twin.data, self.data, self.size)
        return twin

    def read(self, size: u64) -> bytes:
        self.reserve(size)
        return cast(bytes, cast(cython.p_char, self.data)[:size])


class Table:
    """A hash table from words to words. Neither keys nor values may be 0."""

    def __init__(self) -> None:
        self.entries: pointer[Entry] = NULL
        self.count: u64 = 0
        self.shift: u64 = 0
        self.resize(64 - 6)

    def __dealloc__(self) -> None:
        free(self.entries)

    def put(self, key: u64, value: u64) -> status:
        if self.count > capacity(self.shift) // 2:
            self.resize(self.shift - 1)
        entry = probe(self.entries, self.shift, key)
        self.count += entry.key == 0
        entry.key, entry.value = key, value
        return 0

    def clear(self) -> None:
        memset(self.entries, 0, capacity(self.shift) * sizeof(Entry))
        self.count = 0

    def resize(self, shift: u64) -> status:
        entries = cast(pointer[Entry], calloc(capacity(shift), sizeof(Entry)))
        if entries == NULL:
            raise MemoryError
        for index in range(capacity(self.shift) if self.count else 0):
            if self.entries[index].key:
                probe(entries, shift, self.entries[index].key)[0] = self.entries[index]
        free(self.entries)
        self.entries, self.shift = entries, shift
        return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def capacity(shift: u64) -> u64:
    return cast(u64, 1) << (64 - shift)


class Sparse:
    """An array with any index. Cells are adjacent within a leaf of LEAF_CELLS, and never move."""

    def __init__(self, cell_size: u64) -> None:
        self.leaves: Table = Table()
        self.cell_size: u64 = cell_size

    def __dealloc__(self) -> None:
        if self.leaves is not None:
            for index in range(capacity(self.leaves.shift)):
                free(cast(p_u8, self.leaves.entries[index].value))

    def cell(self, index: u64) -> p_u8:
        if peek(self, index) == NULL:
            leaf = calloc(LEAF_CELLS, self.cell_size)
            if leaf == NULL:
                raise MemoryError
            self.leaves.put(index // LEAF_CELLS + 1, cast(u64, leaf))
        return peek(self, index)

    def starts(self) -> list[int]:
        """The first index of each leaf."""
        keys = [self.leaves.entries[index].key for index in range(capacity(self.leaves.shift))]
        return [(key - 1) * LEAF_CELLS for key in keys if key]

    def copy(self) -> Sparse:
        twin: Sparse = Sparse(self.cell_size)
        for index in range(capacity(self.leaves.shift)):
            entry = self.leaves.entries + index
            if entry.key:
                leaf = twin.cell((entry.key - 1) * LEAF_CELLS)
                memcpy(leaf, cast(p_u8, entry.value), LEAF_CELLS * self.cell_size)
        return twin
