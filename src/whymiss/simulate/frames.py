# cython: infer_types=True
"""The size of each page, and its place in simulated physical memory."""

from __future__ import annotations

import cython
from cython import NULL, cast, sizeof
from cython.cimports.whymiss.simulate.native import (
    FOLD_SHIFT,
    PHYSICAL_LIMIT,
    REGION_SHIFT,
    REGIONS,
    fold,
    p_u64,
    region_of,
    u64,
)

from whymiss.machine import description
from whymiss.simulate.colouring import Colouring
from whymiss.simulate.containers import Buffer
from whymiss.simulate.numa import Memory

UNGOLDEN = cython.declare(cython.const[u64], 0xF1DE83E19937733D)  # 1 / GOLDEN, modulo 2^64


class Frames:
    """`regions` keeps the memory's answers, as a page keeps its size from its first touch on."""

    def __init__(self, machine: description.Machine, memory: Memory) -> None:
        self.memory: Memory = memory
        self.colouring: Colouring = cast(Colouring, None)  # if it is to choose the frames
        is_scattered = machine.memory.frames == "scattered"
        self.mask: u64 = PHYSICAL_LIMIT - machine.page_size if is_scattered else 0
        self.region_memory: Buffer = Buffer(REGIONS * sizeof(u64))
        self.regions: p_u64 = NULL
        if machine.huge_pages != "never":
            self.regions = cast(p_u64, self.region_memory.data)
        self.has_huge: cython.bint = False  # whether one was ever used
        self.origin_memory: Buffer = Buffer((PHYSICAL_LIMIT >> FOLD_SHIFT) * sizeof(u64))
        self.origins: p_u64 = cast(p_u64, self.origin_memory.data)

    def learn(self, key: u64) -> None:
        is_huge = self.memory.is_huge(key)
        self.regions[region_of(key)] = key >> REGION_SHIFT << 1 | is_huge
        self.has_huge |= is_huge

    def note(self, key: u64) -> None:
        """Lets key_of() find the key."""
        self.origins[fold(key) >> FOLD_SHIFT] = key - fold(key)

    def key_of(self, address: u64) -> u64:
        """Undoes physical()."""
        if self.colouring is not None:
            return self.colouring.key_of(address)
        mask = self.mask >> REGION_SHIFT << REGION_SHIFT if address & PHYSICAL_LIMIT else self.mask
        frame = address & mask
        for _ in range(2):
            frame = ((frame ^ frame >> 15 ^ frame >> 30) & mask) * UNGOLDEN & mask
        folded = frame | address % PHYSICAL_LIMIT & ~mask
        return folded + self.origins[folded >> FOLD_SHIFT]
