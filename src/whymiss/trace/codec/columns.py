# cython: infer_types=True
"""Lays out a batch of codes and operands as three columns of bytes.

Codes go two to a byte. Each operand has a head of one byte, which is all of a small one, and else
gives the size of its tail. That is dense enough for zstd to pass lightly over what does not repeat.
"""

from __future__ import annotations

from typing import NamedTuple

import cython
from cython import cast, sizeof
from cython.cimports.whymiss.simulate.native import i64, p_u8, p_u64, status, u8, u64
from cython.cimports.whymiss.trace.codec.native import (
    MAX_COLUMN,
    NEW_STRIDE,
    NEW_TAG,
    SAME_OFFSET,
    if_equal,
    load_bytes,
    size_in_bytes,
    store_word,
    unzigzag,
)

from whymiss.simulate.containers import Buffer
from whymiss.trace.codec.damage import Damaged
from whymiss.trace.codec.nests import Folder

MARK = b"\x82"  # begins a batch, as no batch of version 1 does
COLUMNS = 3

# A batch ends once it has this many. More would spill out of the caches of whoever decodes it.
OPERANDS = cython.declare(cython.const[u64], 1 << 17)
LARGEST_HEAD = cython.declare(cython.const[u64], 247)  # one that is n more has a tail of n bytes
CHOICES = cython.declare(cython.const[u8], 5)  # of a tag, in each mode
GAP = cython.declare(cython.const[u8], 3)  # codes unused in each mode, which a nibble leaves out
FILLER = cython.declare(cython.const[u8], 24)  # follows an odd number of codes, as nibble 15


class Batch(NamedTuple):
    codes: bytearray  # a byte each
    operands: bytearray  # a word for each that the codes call for, and one to spare


class Columns:
    def __init__(self) -> None:
        self.codes: Buffer = Buffer()
        self.heads: Buffer = Buffer()
        self.tails: Buffer = Buffer()
        self.code_count: u64 = 0
        self.head_count: u64 = 0
        self.tail_size: u64 = 0
        self.folders: list[Folder] | None = None
        self.folded: list[bytes] = []  # the batches before
        self.folded_size: u64 = 0

    @property
    def size(self) -> int:
        return self.folded_size + (self.code_count + 1) // 2 + self.head_count + self.tail_size

    def add_codes(self, count: u64) -> p_u8:
        """Returns where to write them. Their operands come next."""
        if self.code_count + count > MAX_COLUMN or self.head_count >= OPERANDS:
            with cython.gil:
                self.end_batch()
        self.code_count += count
        return self.codes.reserve(self.code_count + 1) + self.code_count - count

    def add_operands(self, operand: p_u64, count: u64) -> status:
        head = self.heads.reserve(self.head_count + count) + self.head_count
        tail = self.tails.reserve(self.tail_size + count * sizeof(u64)) + self.tail_size
        for index in range(count):
            zigzag: u64 = operand[index] << 1 ^ cast(u64, cast(i64, operand[index]) >> 63)
            first: u64 = min(zigzag, LARGEST_HEAD + size_in_bytes(zigzag))
            head[index] = first
            store_word(tail, zigzag)
            tail += size_of_tail(first)
        self.head_count += count
        self.tail_size = tail - self.tails.data
        return 0

    def flush(self) -> bytes:
        """Hands over the batches and frees their memory, as the thread may now be idle."""
        if self.code_count:
            self.end_batch()
            self.codes, self.heads, self.tails, self.folders = Buffer(), Buffer(), Buffer(), None
        folded, self.folded, self.folded_size = self.folded, [], 0
        return b"".join(folded)

    def end_batch(self) -> None:
        self.folders = self.folders or [Folder() for _ in range(COLUMNS)]
        self.codes.data[self.code_count] = FILLER
        pairs = pair_codes(self.codes.data, (self.code_count + 1) // 2)
        columns = pairs, self.heads.read(self.head_count), self.tails.read(self.tail_size)
        self.folded.append(MARK)
        for parts in map(Folder.fold, self.folders, columns):
            self.folded += parts
            self.folded_size += sum(map(len, parts))
        self.code_count = self.head_count = self.tail_size = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def size_of_tail(head: u64) -> u64:
    return max(head, LARGEST_HEAD) - LARGEST_HEAD


@cython.cfunc
def pair_codes(codes: p_u8, count: u64) -> bytes:
    pairs = bytearray(count)
    pair = cast(p_u8, pairs)
    for index in range(count):
        low, high = codes[2 * index], codes[2 * index + 1]
        pair[index] = low - low // SAME_OFFSET * GAP + 16 * (high - high // SAME_OFFSET * GAP)
    return bytes(pairs)


def read_batch(pairs: bytes, heads: bytes, tails: bytes) -> Batch:
    if not pairs or len(heads) > 2 * OPERANDS:
        raise Damaged
    batch = Batch(unpair_codes(pairs), join_operands(heads, tails))
    if operands_wanted(batch.codes) != len(heads):
        raise Damaged
    return batch


def unpair_codes(pairs: bytes) -> bytearray:
    count: u64 = len(pairs)
    codes = bytearray(2 * count)
    pair, code = cast(p_u8, pairs), cast(p_u8, codes)
    with cython.nogil:
        for index in range(count):
            low: u8 = pair[index] % 16
            high: u8 = pair[index] // 16
            code[2 * index] = low + low // CHOICES * GAP
            code[2 * index + 1] = high + high // CHOICES * GAP
    if codes[len(codes) - 1] == FILLER:
        codes.pop()
    if FILLER in codes:
        raise Damaged
    return codes


def operands_wanted(codes: bytearray) -> int:
    code, count = cast(p_u8, codes), cast(u64, len(codes))
    wanted: cython.uint = 0
    with cython.nogil:
        for index in range(count):
            wanted += cast(u8, code[index] // NEW_STRIDE + code[index] // NEW_TAG % 2)
    return wanted


def join_operands(heads: bytes, tails: bytes) -> bytearray:
    count: u64 = len(heads)
    operands = bytearray((count + 1) * sizeof(u64))
    padded: bytes = tails + bytes(sizeof(u64))
    operand, head, tail = cast(p_u64, cast(p_u8, operands)), cast(p_u8, heads), cast(p_u8, padded)
    end = tail + len(tails)
    with cython.nogil:
        for index in range(count):
            size = size_of_tail(head[index])
            operand[index] = unzigzag(if_equal(size, 0, head[index], load_bytes(tail, size)))
            tail += size
            if tail > end:
                break
    if tail != end:
        raise Damaged
    return operands
