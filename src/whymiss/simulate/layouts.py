# cython: infer_types=True
"""The variables in each function's frame."""

from __future__ import annotations

from collections.abc import Callable

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.extents import store
from cython.cimports.whymiss.simulate.native import (
    FROM_CFA,
    FROM_NOTHING,
    FROM_OBJECT,
    Layout,
    Location,
    Piece,
    i64,
    rarely,
    search,
    status,
    u64,
)

from whymiss.events.objects import FrameLayout, Origin, Storage
from whymiss.simulate.containers import Buffer
from whymiss.simulate.extents import flatten, gap, whole
from whymiss.simulate.objects import Objects

# Reading a function's debug information costs as much as simulating a million accesses, so it waits
# until its frames have had this many.
PATIENCE = cython.declare(cython.const[u64], 1024)
BUSY_FRAME = PATIENCE  # for Python
BIAS = cython.declare(cython.const[u64], 0x1_0000_0000_0000)  # makes offsets in a frame unsigned


class Layouts:
    def __init__(self, objects: Objects, ask: Callable[[int], FrameLayout]) -> None:
        self.objects: Objects = objects
        self.ask: Callable[[int], FrameLayout] = ask
        self.is_urgent: Callable[[], bool] = lambda: False  # then there is no waiting
        self.functions: Buffer = Buffer()
        self.pieces: Buffer = Buffer()
        self.piece_count: u64 = 0

    def of(self, function: u64) -> pointer[Layout]:
        size = (function + 1) * sizeof(Layout)
        if rarely(size > self.functions.size):
            self.functions.grow(size)
        return cast(pointer[Layout], self.functions.data) + function

    def prepare(self, function: u64, layout: pointer[Layout]) -> status:
        """First numbers the frame as a whole; the second time, asks for its variables."""
        if not layout.rest:
            layout.rest = self.objects.number(Origin(Storage.STACK, function=function))
            if not self.is_urgent():
                return 0
        answer = self.ask(function) if function else FrameLayout([])
        layers = [gap(0, 2 * BIAS)]
        for start, size, origin in answer.variables:
            if size > 0 and abs(start) + size < BIAS:
                number = self.objects.number(origin)
                self.objects.note(number, size, 1)
                layers.append(whole(start + BIAS, size, number))
        layers = flatten(layers)
        layout.pushed, layout.alignment = answer.pushed, answer.alignment
        layout.first, layout.count = self.piece_count, len(layers)
        self.piece_count += layout.count
        pieces = cast(pointer[Piece], self.pieces.reserve(self.piece_count * sizeof(Piece)))
        store(pieces + layout.first, layers)
        return 0

    def piece(self, layout: pointer[Layout], offset: u64) -> pointer[Piece]:
        pieces = cast(pointer[Piece], self.pieces.data) + layout.first
        return pieces + search(pieces, layout.count, offset + BIAS)

    def locate(self, function: u64, cfa: u64, address: u64, found: pointer[Location]) -> status:
        """Fills in all but the guard. `found` comes with the range of the frame as a whole."""
        layout = self.of(function)
        if not layout.count:
            if not layout.rest or layout.accesses == PATIENCE:
                self.prepare(function, layout)
            layout.accesses += 1
        if not layout.count:
            found.object, found.base, found.offsets = layout.rest, cfa, FROM_CFA
            found.start = found.end = address
            return 0
        anchor = (cfa - layout.pushed) & -layout.alignment
        piece = self.piece(layout, address - anchor)
        start: i64 = anchor + piece.start - BIAS
        end = anchor + piece.end - BIAS
        if piece.object:
            found.object, found.offsets = piece.object, FROM_OBJECT
            found.start, found.end, found.base = start, end, anchor + piece.base - BIAS
        else:
            found.object, found.base, found.offsets = layout.rest, cfa, FROM_NOTHING
            found.start, found.end = max(cast(i64, found.start), start), min(found.end, end)
        return 0

    def has_variable(self, function: u64, cfa: u64, address: u64) -> cython.bint:
        layout = self.of(function)
        anchor = (cfa - layout.pushed) & -layout.alignment
        return layout.count != 0 and self.piece(layout, address - anchor).object != 0

    def variable(self, function: u64, low: i64, high: i64) -> tuple[int, int]:
        """The object and start of the variable that holds both offsets from the CFA, or zeros."""
        layout = self.of(function)
        if layout.count and layout.alignment == 1:
            piece = self.piece(layout, low + layout.pushed)
            if piece.object and high + layout.pushed + BIAS < piece.end:
                return piece.object, cast(i64, piece.base - BIAS - layout.pushed)
        return 0, 0
