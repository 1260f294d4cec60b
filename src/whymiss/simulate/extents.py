# cython: infer_types=True
"""A map from addresses to the extents laid over them, for what changes rarely."""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.libc.string import memmove
from cython.cimports.whymiss.simulate.native import ADDRESS_LIMIT, Piece, p_u32, search, u64

from whymiss.simulate.containers import Buffer
from whymiss.simulate.objects import Census

Layer = tuple[int, int, int, int, int]  # the fields of a Piece

MAP_HINTS = cython.declare(cython.const[u64], 4096)


def whole(start: int, size: int, number: int) -> Layer:
    return start, start + size, start, size, number


def gap(start: int, size: int) -> Layer:
    return start, start + size, 0, 0, 0


def flatten(layers: list[Layer]) -> list[Layer]:
    """What shows when each layer covers those before it. Together they must leave no hole."""
    edges = sorted({layer[0] for layer in layers} | {layer[1] for layer in layers})
    position = {edge: index for index, edge in enumerate(edges)}
    topmost = [layers[0][2:]] * (len(edges) - 1)
    for layer in layers:
        first, last = position[layer[0]], position[layer[1]]
        topmost[first:last] = [layer[2:]] * (last - first)
    changes = [n for n, extent in enumerate(topmost) if n == 0 or extent != topmost[n - 1]]
    ends = [*changes[1:], len(topmost)]
    return [(edges[n], edges[end], *topmost[n]) for n, end in zip(changes, ends, strict=True)]


def store(pieces: pointer[Piece], layers: list[Layer]) -> None:
    for layer in layers:
        pieces.start, pieces.end, pieces.base, pieces.size, pieces.object = layer
        pieces += 1


class ExtentMap:
    """Sorted pieces that tile the address space. Those of object 0 are gaps."""

    def __init__(self, census: Census | None = None, parent: ExtentMap | None = None) -> None:
        self.census: Census | None = census
        self.memory: Buffer = Buffer() if parent is None else parent.memory.copy()
        self.hints: Buffer = Buffer(2 * MAP_HINTS * sizeof(cython.uint))
        self.pieces: pointer[Piece] = cast(pointer[Piece], self.memory.data)
        self.count: u64 = 1 if parent is None else parent.count
        if parent is None:
            store(self.pieces, [gap(0, ADDRESS_LIMIT)])

    def at(self, address: u64) -> pointer[Piece]:
        """Tries the last answer for the same page, then for the same few bytes, then searches."""
        hints = cast(p_u32, self.hints.data)
        coarse = hints + (address >> 12) % MAP_HINTS
        if coarse[0] < self.count and holds(self.pieces + coarse[0], address):
            return self.pieces + coarse[0]
        fine = hints + MAP_HINTS + (address >> 4) % MAP_HINTS
        if not (fine[0] < self.count and holds(self.pieces + fine[0], address)):
            coarse[0] = fine[0] = search(self.pieces, self.count, address)
        return self.pieces + fine[0]

    def between(self, start: u64, end: u64) -> list[Layer]:
        """The pieces that overlap this range, whole."""
        layers = []
        for index in range(search(self.pieces, self.count, start), self.count):
            piece = self.pieces + index
            if piece.start >= end:
                break
            layers.append((piece.start, piece.end, piece.base, piece.size, piece.object))
        return layers

    def cover(self, layers: list[Layer]) -> None:
        layers = [layer for layer in layers if 0 <= layer[0] < layer[1] <= ADDRESS_LIMIT]
        if not layers:
            return
        # The neighbours are taken too, so that pieces which become one are joined.
        start = max(min([layer[0] for layer in layers]) - 1, 0)
        old = self.between(start, max([layer[1] for layer in layers]) + 1)
        new = flatten(old + layers)

        first = search(self.pieces, self.count, start)
        removed: u64 = len(old)
        added: u64 = len(new)
        after = self.count - first - removed
        self.count += added - removed
        self.pieces = cast(pointer[Piece], self.memory.reserve(self.count * sizeof(Piece)))
        memmove(self.pieces + first + added, self.pieces + first + removed, after * sizeof(Piece))
        store(self.pieces + first, new)

        if self.census is not None:
            for start, end, _, _, number in old:
                if number:
                    self.census.subtract(number, end - start)
            for start, end, _, _, number in new:
                if number:
                    self.census.add(number, end - start)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def holds(piece: pointer[Piece], address: u64) -> cython.bint:
    return address - piece.start < piece.end - piece.start
