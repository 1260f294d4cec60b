# cython: infer_types=True
"""Turns the lines or binary records of a memory-bus trace into requests."""

from __future__ import annotations

import cython
import numpy as np
from cython import NULL, cast
from cython.cimports.whymiss.simulate.native import p_u64, status, u64

from whymiss.trace.foreign.parsers import Scanner

PARSED = np.dtype([("time", "<u8"), ("address", "<u8"), ("flags", "<u8")])
WRITE, COORDINATES = 1, 2  # flags
# With that flag, the address holds these numbers in fields of so many bits, the last one lowest.
COORDINATE_BITS = {"channel": 8, "rank": 4, "group": 6, "bank": 6, "row": 24, "column": 16}

_WRITE = cython.declare(u64, WRITE)
_COORDINATES = cython.declare(u64, COORDINATES)
LOWER_CASE = cython.declare(cython.const[u64], 0x20)
LATEST = cython.declare(cython.const[u64], 1 << 48)  # cycles: some days
HMTT_HOLE = cython.declare(cython.const[u64], 1 << 31)  # 2 GiB of devices, from 2 GiB on


class RequestParser(Scanner):
    def __init__(self) -> None:
        super().__init__()
        self.words: p_u64 = NULL
        self.time: u64 = 0
        self.backward: u64 = 0  # requests whose time was before that of an earlier one

    def parse(self, address: u64, capacity: u64) -> int:
        """Says how many of PARSED it wrote: fewer than it may only if it needs more data."""
        first = cast(p_u64, address)
        self.words = first
        while self.at < self.end and self.words < first + 3 * capacity:
            self.step()
        return (self.words - first) // 3

    def step(self) -> status:
        """Advances, writing one request at most."""
        raise NotImplementedError

    def request(self, address: u64, flags: u64) -> status:
        self.words[0], self.words[1], self.words[2] = self.time, address, flags
        self.words += 3
        return 0


class RequestLines(RequestParser):
    """What follows a line's last field is ignored, as the columns of `export --variables` are."""

    def step(self) -> status:
        if self.begin_line():
            self.line()
        self.end_line()
        return 0

    def line(self) -> status:
        raise NotImplementedError

    def takes(self, word: cython.p_char) -> cython.bint:
        """Passes over the next word if it is this one, in either case."""
        self.has_more()
        length: u64 = 0
        while word[length] and self.at[length] | LOWER_CASE == word[length] | LOWER_CASE:
            length += 1
        self.at += length
        if word[length] or not self.is_at_word_end():
            self.at -= length
            return False
        return True

    def whole_number(self, base: u64) -> u64:
        number: u64 = self.number(base)
        if not self.is_at_word_end():
            self.refuse()
        return number


class Dramsim3(RequestLines):
    """As in its src/common.cc, but that takes any unknown word for a read."""

    def line(self) -> status:
        address: u64 = self.whole_number(16)
        flags: u64 = 0
        if not self.takes(b"read"):
            if self.takes(b"write") or self.takes(b"p_mem_wr") or self.takes(b"boff"):
                flags = _WRITE
            elif not (self.takes(b"p_mem_rd") or self.takes(b"p_fetch") or self.takes(b"ifetch")):
                self.refuse()
        time: u64 = self.whole_number(10)
        if time > LATEST:
            self.refuse("has a cycle beyond 2^48")
        self.backward += time < self.time
        self.time = max(self.time, time)
        return self.request(address, flags)


class Ramulator(RequestLines):
    def line(self) -> status:
        address: u64 = self.whole_number(16)
        is_write: cython.bint = self.takes(b"w")
        if not is_write and not self.takes(b"r"):
            self.refuse()
        return self.request(address, _WRITE if is_write else 0)


class Ramulator2(RequestLines):
    """The lines of its LoadStoreTrace and its ReadWriteTrace."""

    def line(self) -> status:
        is_write: cython.bint = self.takes(b"st")
        if is_write or self.takes(b"ld"):
            is_hex = self.has_more() and self.at[1] | LOWER_CASE == ord("x")
            return self.request(self.whole_number(16 if is_hex else 10), _WRITE if is_write else 0)
        is_write = self.takes(b"w")
        if not is_write and not self.takes(b"r"):
            self.refuse()
        return self.request(self.coordinates(), _COORDINATES | (_WRITE if is_write else 0))

    def coordinates(self) -> u64:
        numbers = [self.number(10)]
        while self.has_more() and self.at[0] == ord(",") and len(numbers) < len(COORDINATE_BITS):
            self.at += 1
            numbers.append(self.number(10))
        if len(numbers) == len(COORDINATE_BITS) - 1:  # DDR3 has no bank groups
            numbers.insert(2, 0)
        if len(numbers) != len(COORDINATE_BITS) or self.has_more():
            self.refuse()
        packed = 0
        for number, (name, bits) in zip(numbers, COORDINATE_BITS.items(), strict=True):
            if number >> bits:
                self.refuse(f"has too large a {name}")
            packed = packed << bits | number
        return packed


class RamulatorCpu(RequestLines):
    """Its times are in instructions."""

    def step(self) -> status:
        if self.has_read:
            self.request(self.whole_number(10), _WRITE)
            self.has_read: cython.bint = False
        elif self.begin_line():
            self.line()
            self.has_read = self.has_more()
        if not self.has_read:
            self.end_line()
        return 0

    def line(self) -> status:
        others: u64 = self.whole_number(10)
        if others >= LATEST - self.time:
            self.refuse("has instructions beyond 2^48")
        self.time += others + 1
        return self.request(self.whole_number(10), 0)


class Hmtt(RequestParser):
    """From the top bit down: a sequence number (8), cycles (8), is a read (1), and a line (31)."""

    def step(self) -> status:
        low: u64 = 0
        for index in range(4):
            low |= cast(u64, self.at[index]) << 8 * index
        cycles: u64 = self.at[4]
        self.at += 6
        self.done += 1
        if not low and not cycles:
            self.time += 256
            return 0
        self.time += cycles
        address: u64 = (low & 0x7FFFFFFF) << 6
        if address >= HMTT_HOLE:
            address += HMTT_HOLE
        return self.request(address, 0 if low >> 31 else _WRITE)
