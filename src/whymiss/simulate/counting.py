# cython: infer_types=True
"""Counts a thread's accesses and follows its calls, for when nothing is to be simulated."""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer
from cython.cimports.whymiss.simulate.native import (
    CALL,
    ENTER,
    KINDS,
    LANES,
    LOAD,
    MAX_REPEATED,
    MODIFY,
    PREFETCH,
    RETURN,
    STRING,
    Record,
    Totals,
    i64,
    prefetch,
    rarely,
    status,
    u64,
)

from whymiss.simulate.stack import CallStack

STRING_STEP = cython.declare(cython.const[u64], 64)  # bytes: the usual line
AHEAD = cython.declare(cython.const[u64], 128)  # records; they come from another core's cache


class Counter:
    def __init__(self, stack: CallStack) -> None:
        self.stack: CallStack = stack
        self.totals: pointer[Totals] = cython.address(stack.totals)

    def run_plain(
        self, record: pointer[Record], end: pointer[Record], site_mask: u64
    ) -> pointer[Record]:
        """Runs for as long as there are only single accesses, calls and returns."""
        while record != end:
            first = record
            kinds: u64 = 0  # their sum, to which a STORE adds 1 and a MODIFY 2
            stores: u64 = 0  # alone
            while record != end and record.tag % KINDS <= MODIFY:
                prefetch(record + AHEAD)
                kinds += record.tag % KINDS
                stores += record.tag % 2
                record += 1
            self.totals.loads += record - first - stores
            self.totals.stores += (kinds + stores) // 2
            if record == end or record.tag % KINDS > ENTER:
                break
            kind, operand = record.tag % KINDS, record.tag // KINDS
            self.add(kind, 1)
            if kind == CALL:
                self.stack.call(record.value, operand & site_mask, NULL)
            elif kind == RETURN:
                self.stack.leave(record.value, NULL)
            elif kind == ENTER:
                self.stack.enter(record.value, operand, NULL)
            record += 1
        return record

    def run_group(self, prefix: pointer[Record]) -> status:
        """Accesses with a prefix. Strings and masked accesses are counted roughly."""
        kind = prefix.tag % KINDS
        count: u64 = prefix.tag // KINDS
        index: u64
        if kind == LANES:
            for index in range(min(count, cast(u64, 64))):
                self.add(prefix[1 + index].tag % KINDS, prefix.value >> index & 1)
        elif kind == STRING:
            for index in range(count):
                moved: i64 = prefix.value - prefix[1].value
                lines = (max(moved, -moved) + STRING_STEP - 1) // STRING_STEP
                self.add(prefix[1 + index].tag % KINDS, lines)
        else:
            self.add(prefix[1].tag % KINDS, prefix.value != 0)
        return 0

    def run_repeat(self, prefix: pointer[Record], accesses: u64) -> status:
        """So many of a loop's accesses, from the start of an iteration."""
        count: u64 = prefix.tag // KINDS
        if rarely(not 0 < count <= MAX_REPEATED):
            raise ValueError("a record repeats too many accesses, or none")
        body = cython.address(prefix[-cast(i64, count)])
        trips, rest = accesses // count, accesses % count
        for index in range(count):
            self.add(body[index].tag % KINDS, trips + (index < rest))
        return 0

    def add(self, kind: u64, count: u64) -> None:
        if kind in (LOAD, MODIFY, RETURN):
            self.totals.loads += count
        if kind < PREFETCH and kind not in (LOAD, RETURN):
            self.totals.stores += count
