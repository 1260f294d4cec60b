# cython: infer_types=True
"""The live heap blocks of an address space, found by address in constant time.

A small block fills one 32-bit cell for each of its 8-byte words with its shape (its size and
object) and the word's number. One load then answers, which matters to programs that chase pointers.
Larger blocks go by size into tiers, whose cells are narrower than any of their blocks: at most one
block starts in a cell and at most one reaches into it.
"""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.containers import LEAF_CELLS, look_up, peek
from cython.cimports.whymiss.simulate.heap import SMALL_WORDS, WORD, find_small
from cython.cimports.whymiss.simulate.native import (
    CALL_GUARD,
    GOLDEN,
    SMALL_BITS,
    SMALL_BLOCK,
    Block,
    block_guard,
    highest_bit,
    i64,
    p_u32,
    p_u64,
    status,
    u32,
    u64,
)

from whymiss.simulate.containers import Buffer, Sparse, Table
from whymiss.simulate.objects import Census

MAX_SHAPES = cython.declare(cython.const[u64], 1 << 25)
TIER_BITS = cython.declare(cython.const[u64], 8)


class Shapes:
    """Numbers the sizes and objects of small blocks, from 1."""

    def __init__(self) -> None:
        self.numbers: Table = Table()
        self.blocks: Buffer = Buffer()

    def number(self, size: u64, object: u64) -> i64:
        key = object << 32 | size
        number = look_up(self.numbers, key)
        if not number:
            number = self.numbers.count + 1
            if number == MAX_SHAPES:
                raise MemoryError
            shape = cast(pointer[Block], self.blocks.reserve((number + 1) * sizeof(Block))) + number
            shape.size, shape.object = size, object
            self.numbers.put(key, number)
        return number


class Heap:
    def __init__(self, census: Census, parent: Heap | None = None) -> None:
        self.census: Census = census
        self.guards: p_u64 = NULL  # the address space sets it
        self.shapes: Shapes = Shapes() if parent is None else parent.shapes
        self.small: Sparse = Sparse(sizeof(u32)) if parent is None else parent.small.copy()
        self.large: Sparse = Sparse(sizeof(Block)) if parent is None else parent.large.copy()
        self.tiers: u64 = 0 if parent is None else parent.tiers  # a bit for each one in use

    def find_small(self, address: u64, found: pointer[Block]) -> cython.bint:
        return find_small(self, address, found)

    def find_large(self, address: u64, found: pointer[Block]) -> cython.bint:
        tiers = self.tiers
        while tiers:
            tier = highest_bit(tiers)
            head = self.head(tier, address)
            if head != NULL:
                found.start, found.size, found.object = head.start, head.size, head.object
                return True
            tiers ^= 1 << tier
        return False

    def head(self, tier: u64, address: u64) -> pointer[Block]:
        """The cell that describes the tier's block at this address."""
        index = cell_index(tier, address)
        cell = cast(pointer[Block], peek(self.large, index))
        if cell != NULL and address - cell.start >= cell.size and cell.back:
            cell = cast(pointer[Block], peek(self.large, index - cell.back))
        return cell if cell != NULL and address - cell.start < cell.size else NULL

    def allocate(self, start: u64, size: u64, object: u64) -> status:
        """A block that is in the way must have been freed unseen, and is dropped."""
        if size >= SMALL_BLOCK:
            self.add_large(start, size, object)
        else:
            self.add_small(start, size, object)
        self.census.add(object, size)
        return self.census.objects.note_block(object, start)

    def add_small(self, start: u64, size: u64, object: u64) -> status:
        self.free(start)
        shape: u64 = self.shapes.number(size, object)
        first = start // WORD
        cell: p_u32 = NULL
        word: u64
        for word in range(words_in(size)):
            if word == 0 or (first + word) % LEAF_CELLS == 0:
                cell = cast(p_u32, self.small.cell(first + word))
            if cell[0]:
                self.free((first + word - cell[0] % SMALL_WORDS) * WORD)
            cell[0] = shape * SMALL_WORDS + word
            cell += 1
        return 0

    def add_large(self, start: u64, size: u64, object: u64) -> status:
        self.free(start)
        tier = (highest_bit(size) - SMALL_BITS) // TIER_BITS
        self.tiers |= 1 << tier
        self.free_large(self.head(tier, start))
        first = cell_index(tier, start)
        cell: pointer[Block] = NULL
        for back in range(cell_index(tier, start + size - 1) - first + 1):
            if back == 0 or (first + back) % LEAF_CELLS == 0:
                cell = cast(pointer[Block], self.large.cell(first + back))
            if cell.size and cell.start < start + size:
                self.free_large(cell)
            if back:
                cell.back = back
            else:
                cell.start, cell.size, cell.object = start, size, object
            cell += 1
        return 0

    def free(self, start: u64) -> status:
        """Does nothing unless a block starts there."""
        cell = cast(p_u32, peek(self.small, start // WORD))
        if cell != NULL and cell[0] and cell[0] % SMALL_WORDS == 0:
            return self.free_small(start // WORD * WORD, cell)
        tiers = self.tiers
        while tiers:
            tier = highest_bit(tiers)
            head = cast(pointer[Block], peek(self.large, cell_index(tier, start)))
            if head != NULL and head.size and head.start == start:
                return self.free_large(head)
            tiers ^= 1 << tier
        return 0

    def free_small(self, start: u64, cell: p_u32) -> status:
        shape = cast(pointer[Block], self.shapes.blocks.data) + cell[0] // SMALL_WORDS
        for index in range(start // WORD, start // WORD + words_in(shape.size)):
            if index % LEAF_CELLS == 0:
                cell = cast(p_u32, peek(self.small, index))
            cell[0] = 0
            cell += 1
        return self.forget(start, shape.size, shape.object)

    def free_large(self, head: pointer[Block]) -> status:
        """Cells that point back to it stay as they are: what they lead to is always checked."""
        if head != NULL:
            self.forget(head.start, head.size, head.object)
            head.size = 0
        return 0

    def forget(self, start: u64, size: u64, object: u64) -> status:
        self.guards[block_guard(start)] += GOLDEN
        self.guards[CALL_GUARD] += GOLDEN
        return self.census.subtract(object, size)

    def clear(self, start: u64, end: u64) -> status:
        """Frees the blocks that overlap this range."""
        block = cython.declare(Block)
        if self.find_small(start, cython.address(block)) or self.find_large(
            start, cython.address(block)
        ):
            self.free(block.start)
        index = (start + WORD - 1) // WORD
        while index * WORD < end:
            cell = cast(p_u32, peek(self.small, index))
            if cell == NULL:
                index |= LEAF_CELLS - 1
            elif cell[0] and cell[0] % SMALL_WORDS == 0:
                self.free_small(index * WORD, cell)
            index += 1
        for tier in range(highest_bit(self.tiers | 1) + 1):
            index = cell_index(tier, start)
            while index <= cell_index(tier, end):
                head = cast(pointer[Block], peek(self.large, index))
                if head == NULL:
                    index |= LEAF_CELLS - 1
                elif head.size and start <= head.start < end:
                    self.free_large(head)
                index += 1
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def words_in(size: u64) -> u64:
    return ((size or 1) + WORD - 1) // WORD


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def cell_index(tier: u64, address: u64) -> u64:
    return tier << 48 | address >> (SMALL_BITS + tier * TIER_BITS)
