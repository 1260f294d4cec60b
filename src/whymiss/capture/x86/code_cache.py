# cython: annotation_typing=False, boundscheck=True, wraparound=True, cdivision=False
"""The translated code of one process: its blocks and the links between them.

Other threads run this code while it is written. So new code is complete before anything leads to
it, and old code changes only by single aligned stores.
"""

from bisect import bisect_right
from collections import defaultdict
from struct import Struct
from typing import NamedTuple

import cython

from whymiss.capture.layout import (
    ARENA,
    BARE_CODE_OFFSET,
    COLD_CODE_OFFSET,
    HOT_CODE_OFFSET,
    TABLE_ENTRIES,
    TABLE_OFFSET,
    Context,
    Reason,
)
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86 import glue
from whymiss.errors import WhymissError

WORD = cython.declare(cython.long, 8)
PAGE_BITS = cython.declare(cython.long, 12)
DISPLACEMENT_SIZE = cython.declare(cython.long, asm.DISPLACEMENT_SIZE)
# Fills one word, so that it can replace the start of a stub at a stroke.
WORD_JUMP = asm.nop(WORD - len(asm.JUMP) - asm.DISPLACEMENT_SIZE) + asm.JUMP


class Block(NamedTuple):
    """Places in the cache are offsets into the arena."""

    entry: int
    limit_field: int  # where its check names the limit
    flush_stub: int
    start_pc: int  # of the code that it depends on
    end_pc: int


class Mark(NamedTuple):
    """Where an instruction's translation starts, and what it takes to trace a fault in it back."""

    place: int
    spilled: int  # these two are its template's
    lent_from: int
    pc: int
    size: int
    counted_ahead: int
    is_verbatim: bool  # then it stands for any number of instructions, each in its own place


MARK = Struct("<IHHQHH?3x")  # a large program has millions


class Areas(NamedTuple):
    table: int
    hot: int
    cold: int
    end: int


RECORDING_AREAS = Areas(TABLE_OFFSET, HOT_CODE_OFFSET, COLD_CODE_OFFSET, BARE_CODE_OFFSET)


class KeptCode(NamedTuple):
    """All that a CodeCache holds."""

    hot: bytes
    cold: bytes
    table: bytes
    marks: bytearray
    blocks: dict[int, Block]
    pages: dict[int, list[int]]
    link_stubs: dict[int, int]
    unlinked: dict[int, list[int]]
    guarded: set[int]
    forwarders: dict[int, int]


class CodeCache:
    def __init__(self, arena: memoryview, areas: Areas = RECORDING_AREAS) -> None:
        self._areas = areas
        self._bytes = arena
        self._words = arena.cast("Q")
        self.hot_end = areas.hot
        self.next_stub = areas.cold
        self.blocks: dict[int, Block] = {}  # by pc
        self._pages: defaultdict[int, list[int]] = defaultdict(list)
        self._link_stubs: dict[int, int] = {}
        self._unlinked: defaultdict[int, list[int]] = defaultdict(list)
        self._guarded: set[int] = set()
        self._forwarders: dict[int, int] = {}
        self._marks = bytearray()
        miss = self.add_stub(glue.call_runtime(Reason.LOOKUP, 0))
        self._table = self._fill_table(areas.table, miss)

    def keep(self) -> KeptCode:
        return KeptCode(
            bytes(self._bytes[self._areas.hot : self.hot_end]),
            bytes(self._bytes[self._areas.cold : self.next_stub]),
            bytes(self._table),
            self._marks,
            self.blocks,
            self._pages,
            self._link_stubs,
            self._unlinked,
            self._guarded,
            self._forwarders,
        )

    def restore(self, kept: KeptCode) -> None:
        """Into a cache that has not been used."""
        self._write(self._areas.hot, kept.hot, self._areas.cold)
        self._write(self._areas.cold, kept.cold, self._areas.end)
        self.hot_end = self._areas.hot + len(kept.hot)
        self.next_stub = self._areas.cold + len(kept.cold)
        self._table.cast("B")[:] = kept.table
        self._marks, self.blocks, self._guarded = kept.marks, kept.blocks, kept.guarded
        self._link_stubs, self._forwarders = kept.link_stubs, kept.forwarders
        self._pages.update(kept.pages)
        self._unlinked.update(kept.unlinked)

    def _fill_table(self, start: int, stub: int) -> "memoryview[int]":
        table = self._bytes[start : start + WORD * TABLE_ENTRIES]
        table[:] = (ARENA + stub).to_bytes(WORD, "little") * TABLE_ENTRIES
        return table.cast("Q")

    @property
    def size(self) -> int:
        return self.hot_end - self._areas.hot

    def mark_at(self, place: int) -> Mark:
        def mark(offset: int) -> Mark:
            return Mark(*MARK.unpack_from(self._marks, offset))

        offsets = range(0, len(self._marks), MARK.size)
        return mark(offsets[bisect_right(offsets, place, key=lambda at: mark(at).place) - 1])

    def add_stub(self, code: bytes) -> int:
        start = self.next_stub
        self.next_stub += -(-len(code) // WORD) * WORD
        self._write(start, code, self._areas.end)
        return start

    def add_code(self, code: bytearray, marks: bytearray) -> None:
        self._write(self.hot_end, code, self._areas.cold)
        self._marks += marks
        self.hot_end += len(code)

    def _write(self, start: int, code: bytes | bytearray, limit: int) -> None:
        if start + len(code) > limit:
            raise WhymissError(
                "The program ran or generated more code than the code cache holds; "
                "profile a smaller part of it."
            )
        self._bytes[start : start + len(code)] = code

    def link(self, field: int, pc: int) -> int:
        """Where the displacement at `field` should lead for now. It must lie within one word."""
        if (block := self.blocks.get(pc)) is not None:
            return block.entry
        self._unlinked[pc].append(field)
        if (stub := self._link_stubs.get(pc)) is None:
            stub = self._link_stubs[pc] = self.add_stub(glue.call_runtime(Reason.LINK, pc))
        return stub

    def add_block(self, pc: int, block: Block) -> None:
        self.blocks[pc] = block
        start_pc, end_pc = block.start_pc, block.end_pc
        for page in range(start_pc >> PAGE_BITS, (end_pc - 1 >> PAGE_BITS) + 1):
            self._pages[page].append(pc)
        if pc in self._forwarders:  # spare indirect branches the detour
            self.allow_indirect(pc)
        for field in self._unlinked.pop(pc, ()):
            self._retarget(field, block.entry)

    def _retarget(self, field: int, destination: int) -> None:
        index, shift = field // WORD, field % WORD * 8
        bits = destination - field - DISPLACEMENT_SIZE
        mask, word = 0xFFFF_FFFF, self._words[index]
        self._words[index] = word & ~(mask << shift) | (bits & mask) << shift

    def first_guard(self, pc: int) -> int:
        """The guards of targets with the same low bits form a chain that ends in the runtime."""
        return self._table[pc % TABLE_ENTRIES] - ARENA

    def set_first_guard(self, pc: int, guard: int) -> None:
        self._table[pc % TABLE_ENTRIES] = ARENA + guard
        self._guarded.add(pc)

    def allow_indirect(self, pc: int) -> None:
        if pc not in self._guarded:
            self.set_first_guard(pc, self._add_guard(glue.guard(pc), self.first_guard(pc), pc))

    def _add_guard(self, guard: glue.Test, next_guard: int, pc: int) -> int:
        start = self.next_stub
        code = guard.before + distance(start + len(guard.before), next_guard)
        code += guard.after + asm.JUMP
        return self.add_stub(code + distance(start + len(code), self.blocks[pc].entry))

    def forget(self, start: int, end: int) -> None:
        pages = range(start >> PAGE_BITS, (end - 1 >> PAGE_BITS) + 1)
        # Whichever is shorter: the range may be gigabytes.
        candidates = pages if len(pages) < len(self._pages) else list(self._pages)
        for page in candidates:
            if page in pages and page in self._pages:
                self._pages[page] = [pc for pc in self._pages[page] if self._keeps(pc, start, end)]

    def _keeps(self, pc: int, start: int, end: int) -> bool:
        block = self.blocks.get(pc)
        if block and block.start_pc < end and start < block.end_pc:
            self._retire(pc, block)
        return pc in self.blocks

    def _retire(self, pc: int, block: Block) -> None:
        """Whatever leads to the block is passed on to the next translation of its address."""
        del self.blocks[pc]
        # One forwarder for all the past translations of an address, lest they form a chain.
        if pc not in self._forwarders:
            self._forwarders[pc] = self.add_stub(WORD_JUMP + glue.NO_DISPLACEMENT)
        forwarder = self._forwarders[pc]
        self._retarget(forwarder + len(WORD_JUMP), self.link(forwarder + len(WORD_JUMP), pc))
        jump = WORD_JUMP + distance(block.flush_stub + len(WORD_JUMP), forwarder)
        self._words[block.flush_stub // WORD] = int.from_bytes(jump, "little")
        self._bytes[block.limit_field] = Context.zero.offset


def distance(field: int, destination: int) -> bytes:
    """The displacement to put at `field`."""
    return asm.displacement(destination - field - DISPLACEMENT_SIZE)
