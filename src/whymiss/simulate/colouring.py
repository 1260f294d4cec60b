# cython: infer_types=True
"""Gives each page a frame of one of the colours that the thread which touches it first may use."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.colouring import MOST_MASKS
from cython.cimports.whymiss.simulate.containers import look_up
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    GOLDEN,
    PHYSICAL_LIMIT,
    Context,
    count_bits,
    p_u64,
    u64,
)

from whymiss.machine import description
from whymiss.simulate.containers import Sparse, Table
from whymiss.simulate.space import AddressSpace


class Colouring:
    """Each mask gives one bit of a frame's colour, as in an AddressMap."""

    def __init__(self, machine: description.Machine, masks: Sequence[int], offset: int) -> None:
        if machine.huge_pages != "never":
            raise ValueError("a huge page has frames of many colours")
        if any(mask % machine.page_size for mask in masks):
            raise ValueError("a mask has bits of the offset within a page")
        masks = [mask % PHYSICAL_LIMIT for mask in masks]
        if len(masks) > MOST_MASKS or not are_independent(masks):
            raise ValueError("the masks are too many, or no frame has some of their colours")
        self.masks: p_u64
        for bit, mask in enumerate(masks):
            self.masks[bit] = mask
        self.mask_count: u64 = len(masks)
        self.offset: u64 = offset
        self.page_size: u64 = machine.page_size
        self.frames: Sparse = Sparse(sizeof(u64))  # by page: its frame + 1
        self.pages: Table = Table()  # the other way round
        self.flags: dict[frozenset[int], bytes] = {}  # a palette has one for each colour
        self.palettes: Table = Table()  # their addresses, by a space's key + a thread's number
        self.context: pointer[pointer[Context]] = NULL  # leads to the running thread's

    def restrict(self, space: AddressSpace, thread: int, colours: Collection[int]) -> None:
        allowed, every = frozenset(colours), range(cast(u64, 1) << self.mask_count)
        if not allowed or not allowed.issubset(every):
            raise ValueError("a thread needs some of the colours that there are")
        if allowed not in self.flags:
            self.flags[allowed] = bytes([colour in allowed for colour in every])
        flags: bytes = self.flags[allowed]
        self.palettes.put(space.key + thread, cast(u64, cast(cython.p_char, flags)))

    def physical(self, key: u64) -> u64:
        frame = cast(p_u64, self.frames.cell(key // self.page_size))
        if not frame[0]:
            frame[0] = self.allot(key & -self.page_size) + 1
        return frame[0] - 1 + (key & self.page_size - 1)

    def key_of(self, address: u64) -> u64:
        return look_up(self.pages, (address & -self.page_size) + 1) + (address & self.page_size - 1)

    def allot(self, page: u64) -> u64:
        """Draws frames until one is free and of a colour that will do."""
        space_key: u64 = page - page % ADDRESS_LIMIT
        flags = cast(cython.p_char, look_up(self.palettes, space_key + self.context[0].thread))
        draw: u64 = page
        while True:
            draw = (draw ^ draw >> 29) * GOLDEN + 1
            frame: u64 = (draw >> 23) % PHYSICAL_LIMIT & -self.page_size
            is_allowed: cython.bint = flags == NULL or flags[self.colour_of(frame)]
            if is_allowed and not look_up(self.pages, frame + 1):
                self.pages.put(frame + 1, page)
                return frame

    def colour_of(self, frame: u64) -> u64:
        colour: u64 = 0
        for bit in range(self.mask_count):
            colour |= count_bits(frame - self.offset & self.masks[bit]) % 2 << bit
        return colour


def are_independent(masks: Sequence[int]) -> bool:
    """Whether none is the XOR of others."""
    basis: list[int] = []
    for mask in masks:
        for other in basis:
            mask = min(mask, mask ^ other)
        basis.append(mask)
    return all(basis)
