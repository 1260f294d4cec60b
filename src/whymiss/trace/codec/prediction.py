# cython: infer_types=True
"""Reduces each record to how it differs from what its site did before.

Each record becomes a code, and what was not foreseen an operand. Neither says where in memory or in
a loop the program is, so they repeat whenever its pattern does. docs/trace-format.md has the rest.
"""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.native import (
    KINDS,
    MAX_REPEATED,
    REPEAT,
    Record,
    lowest_bit,
    p_u8,
    p_u64,
    rarely,
    status,
    u32,
    u64,
)
from cython.cimports.whymiss.trace.codec.native import (
    MAX_REPEAT,
    NEW_STRIDE,
    NEW_TAG,
    SAME_OFFSET,
    SAME_STRIDE,
    History,
    equal_in_four,
    if_equal,
)

from whymiss.simulate.containers import Buffer
from whymiss.trace.codec.columns import Batch, Columns
from whymiss.trace.codec.damage import Damaged

# Tags that share a history are merely foreseen less well. Unused pages of the table cost nothing.
HISTORIES = cython.declare(cython.const[u64], 1 << 16)
SLICE = cython.declare(cython.const[u64], 1024)  # records, each of up to two operands


class Packer:
    def __init__(self, columns: Columns) -> None:
        self.columns: Columns = columns
        self.table: Buffer = Buffer(HISTORIES * sizeof(History))
        self.latest: pointer[History] = cast(pointer[History], self.table.data)
        self.operands: Buffer = Buffer(2 * SLICE * sizeof(u64))

    def pack(self, record: pointer[Record], count: u64) -> status:
        operands = cast(p_u64, self.operands.data)
        while count:
            taken: u64 = min(count, SLICE)
            end = self.predict(record, taken, self.columns.add_codes(taken), operands)
            self.columns.add_operands(operands, end - operands)
            record += taken
            count -= taken
        return 0

    def predict(self, record: pointer[Record], count: u64, code: p_u8, operand: p_u64) -> p_u64:
        """Returns the end of the operands."""
        table, history = cast(pointer[History], self.table.data), self.latest
        previous, end = history.value, record + count
        while record != end:
            tag, value = record.tag, record.value
            matches = equal_in_four(history.successors, tag)
            if rarely(not matches):
                add_successor(history, tag)
                matches, operand[0] = 1 << NEW_TAG, tag
                operand += 1
            history = history_of(table, tag)
            stride, offset = value - history.value, value - previous
            mode = if_equal(offset, history.offset, SAME_OFFSET, NEW_STRIDE)
            mode = if_equal(stride, history.stride, SAME_STRIDE, mode)
            history.value, history.stride, history.offset = value, stride, offset
            code[0], operand[0] = mode + lowest_bit(matches), stride
            operand += mode // NEW_STRIDE
            previous = value
            record += 1
            code += 1
        self.latest = history
        return operand


class Unpacker:
    def __init__(self) -> None:
        self.table: Buffer = Buffer(HISTORIES * sizeof(History))
        self.latest: pointer[History] = cast(pointer[History], self.table.data)
        self.batch: Batch | None = None  # keeps alive what the pointers point into
        self.code: p_u8 = NULL
        self.codes_end: p_u8 = NULL
        self.operand: p_u64 = NULL

    def load(self, batch: Batch) -> None:
        self.batch = batch
        self.code, self.operand = cast(p_u8, batch.codes), cast(p_u64, cast(p_u8, batch.operands))
        self.codes_end = self.code + len(batch.codes)

    def read(self, address: u64, capacity: u64) -> int:
        count: u64 = min(capacity, cast(u64, self.codes_end - self.code))
        with cython.nogil:
            self.unpack(cast(pointer[Record], address), count)
        if self.code == self.codes_end:
            self.batch = None
        return count

    def unpack(self, record: pointer[Record], count: u64) -> status:
        code, operand, end = self.code, self.operand, record + count
        table, history = cast(pointer[History], self.table.data), self.latest
        value = history.value
        while record != end:
            mode: u64 = code[0] & -SAME_OFFSET
            tag: u32 = history.successors[code[0] % NEW_TAG]
            if rarely(code[0] & NEW_TAG):
                tag = operand[0]
                operand += 1
                add_successor(history, tag)
            history, previous = history_of(table, tag), value
            last = history.value
            value = last + if_equal(mode, SAME_STRIDE, history.stride, operand[0])
            value = if_equal(mode, SAME_OFFSET, previous + history.offset, value)
            operand += mode // NEW_STRIDE
            history.value, history.stride, history.offset = value, value - last, value - previous
            record.value, record.tag = value, tag
            if rarely(tag % KINDS == REPEAT) and not is_in_limits(record):
                with cython.gil:
                    raise Damaged
            record += 1
            code += 1
        self.code, self.operand, self.latest = code, operand, history
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def history_of(table: pointer[History], tag: u64) -> pointer[History]:
    offset = (tag & (HISTORIES - 1) * KINDS) * (sizeof(History) // KINDS)
    return cast(pointer[History], cast(p_u8, table) + offset)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def add_successor(history: pointer[History], tag: u32) -> cython.void:
    tags = history.successors
    tags[0], tags[1], tags[2], tags[3] = tag, tags[0], tags[1], tags[2]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_in_limits(repeat: pointer[Record]) -> cython.bint:
    return 0 < repeat.tag // KINDS <= MAX_REPEATED and repeat.value <= MAX_REPEAT
