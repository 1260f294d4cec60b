# cython: infer_types=True
"""Turns the lines or binary records of other tools' traces into records."""

from __future__ import annotations

from collections.abc import Callable

import cython
from cython import NULL, cast, pointer
from cython.cimports.whymiss.simulate.containers import look_up
from cython.cimports.whymiss.simulate.native import (
    ADDRESS_LIMIT,
    KINDS,
    LOAD,
    MODIFY,
    STORE,
    Record,
    p_u8,
    p_u64,
    status,
    u8,
    u64,
)

from whymiss.simulate.containers import Table

# Numbers a site, given its instruction's address, its operand and its size.
NewSite = Callable[[int, int, int], int]

CHAMPSIM_SIZE = 64
MAX_SIZE = cython.declare(cython.const[u64], 0xFFFF)  # of an access, as in the table of sites
OPERANDS = cython.declare(cython.const[u64], 8)  # told apart within one instruction
LOWER_CASE = cython.declare(cython.const[u64], 0x20)  # the bit that tells a from A
# The value of each character as a digit. Tests for ranges would be mispredicted all the time.
_DIGITS = bytes("0123456789abcdef".find(chr(code).lower()) & 0xFF for code in range(256))
DIGITS = cython.declare(p_u8, cast(p_u8, cast(cython.p_char, _DIGITS)))


class BadInput(ValueError):
    """Its arguments are the problem and the offending line, if the format has lines."""


class Scanner:
    """A place in a file's data. Text ends with a line end, which stops every scan."""

    def __init__(self) -> None:
        self.done: u64 = 0  # lines or binary records
        self.supply(b"")

    def supply(self, data: bytes) -> None:
        """Whole lines or binary records, once those before have been parsed."""
        self.data: bytes = data
        self.at: p_u8 = cast(p_u8, cast(cython.p_char, data))
        self.end: p_u8 = self.at + len(data)

    def begin_line(self) -> cython.bint:
        """Goes to its first word. False if it is blank or a comment."""
        self.start: p_u8 = self.at
        self.at = past_blanks(self.at)
        return not is_line_end(self.at[0]) and self.at[0] != ord("#")

    def end_line(self) -> None:
        at = line_end(self.at)
        self.at = at + (2 if at[0] == ord("\r") and at[1] == ord("\n") else 1)
        self.done += 1

    def has_more(self) -> cython.bint:
        """Goes to the line's next word, if it has one."""
        self.at = past_blanks(self.at)
        return not is_line_end(self.at[0])

    def is_at_word_end(self) -> cython.bint:
        return is_blank(self.at[0]) or is_line_end(self.at[0])

    def separator(self) -> status:
        if not is_blank(self.at[0]):
            self.refuse()
        return 0

    def number(self, base: u64) -> u64:
        at = past_blanks(self.at)
        if base == 16 and at[0] == ord("0") and at[1] | LOWER_CASE == ord("x"):
            at += 2
        first = at
        value: u64 = 0
        overflow: u64 = 0
        while DIGITS[at[0]] < base:
            overflow |= value >> 60
            value = value * base + DIGITS[at[0]]
            at += 1
        if at == first:
            self.refuse()
        if overflow:
            self.refuse("has too large a number")
        self.at = at
        return value

    def refuse(self, problem: str = "does not fit the format") -> status:
        length: u64 = line_end(self.start) - self.start
        raise BadInput(problem, cast(bytes, cast(cython.p_char, self.start)[:length]))


class Parser(Scanner):
    def __init__(self, new_site: NewSite) -> None:
        super().__init__()
        self.new_site: NewSite = new_site
        self.instruction_numbers: Table = Table()
        self.sites: Table = Table()
        self.instruction: u64 = 0  # the address of the last that was fetched
        self.ordinal: u64 = 0  # of its next access
        self.record: pointer[Record] = NULL
        self.fetches: u64 = 0
        self.cache_commands: u64 = 0
        self.wrapped: u64 = 0  # addresses beyond the limit

    def parse(self, address: u64, capacity: u64) -> int:
        """Says how many records it wrote: fewer than it may only if it needs more data."""
        first = cast(pointer[Record], address)
        self.record = first
        while self.at < self.end and self.record < first + capacity:
            self.step()
        return self.record - first

    def step(self) -> status:
        """Advances, writing one record at most."""
        raise NotImplementedError

    def fetch(self, address: u64) -> None:
        self.instruction = address % ADDRESS_LIMIT
        self.ordinal = 0
        self.fetches += 1

    def access(self, kind: u64, address: u64, size: u64) -> status:
        number: u64 = look_up(self.instruction_numbers, self.instruction + 1)
        if not number:
            number = self.instruction_numbers.count + 1
            self.instruction_numbers.put(self.instruction + 1, number)
        operand: u64 = self.ordinal * KINDS + kind
        key: u64 = (number * OPERANDS * KINDS + operand) * (MAX_SIZE + 1) + size
        site: u64 = look_up(self.sites, key)
        if not site:
            site = self.new_site(self.instruction, operand, size)
            self.sites.put(key, site)
        if self.fetches and self.ordinal < OPERANDS - 1:
            self.ordinal += 1
        self.wrapped += address >= ADDRESS_LIMIT
        self.record.value = address % ADDRESS_LIMIT
        self.record.tag = site * KINDS + kind
        self.record += 1
        return 0


class ChampSim(Parser):
    """Eight words: the instruction's address, flags and registers, 2 stores and 4 loads."""

    def step(self) -> status:
        words = cast(p_u64, self.at)
        if self.operand == 0:
            if self.at[8] > 1 or self.at[9] > 1:
                raise BadInput("has branch flags that are neither 0 nor 1", None)
            self.fetch(words[0])
        while self.operand < 6:
            is_load: cython.bint = self.operand < 4  # they happen before the stores
            address: u64 = words[self.operand + 4 if is_load else self.operand - 2]
            self.operand += 1
            if address:
                return self.access(LOAD if is_load else STORE, address, 1)
        self.operand: u64 = 0
        self.at += 64
        self.done += 1
        return 0


class Lines(Parser):
    def step(self) -> status:
        if self.begin_line():
            letter: u64 = self.at[0]
            self.at += 1
            self.line(letter | LOWER_CASE if letter >= ord("A") else letter)
        self.end_line()
        return 0

    def line(self, letter: u64) -> status:
        """Reads on from a line's first character."""
        raise NotImplementedError

    def size(self, base: u64) -> u64:
        size: u64 = self.number(base)
        if not 0 < size <= MAX_SIZE:
            self.refuse(f"has a size outside 1 to {MAX_SIZE:,} bytes")
        return size


class Din(Lines):
    """As in dinfmt.c of Dinero IV, which ignores the rest of a line and assumes aligned words."""

    def line(self, letter: u64) -> status:
        self.separator()
        address: u64 = self.number(16)
        label: u64 = letter - ord("0")
        return self.reference(label, address if label == 2 else address // 4 * 4, 4)

    def reference(self, label: u64, address: u64, size: u64) -> status:
        if label > 5 or not self.is_at_word_end():
            self.refuse()
        if label == 2:
            self.fetch(address)
        elif label > 3:
            self.cache_commands += 1
        else:  # Dinero takes a miscellaneous reference, 3, for a read
            self.access(STORE if label == 1 else LOAD, address, size)
        return 0


class ExtendedDin(Din):
    """As in xdinfmt.c. Its letters stand for din's labels."""

    def line(self, letter: u64) -> status:
        letters: cython.p_char = b"rwimcv"
        label: u64 = 0
        while label < 6 and cast(u64, letters[label]) != letter:
            label += 1
        self.separator()
        address: u64 = self.number(16)
        self.separator()
        # A copy-back or an invalidation of size 0 is one of the whole cache.
        return self.reference(label, address, self.size(16) if label <= 3 else self.number(16))


class Lackey(Lines):
    def line(self, letter: u64) -> status:
        is_message = letter in (ord("="), ord("-"), ord("*")) and self.at[0] == letter
        is_superblock = letter == ord("s") and self.at[0] | LOWER_CASE == ord("b")
        if is_message or is_superblock:
            return 0
        self.separator()
        address: u64 = self.number(16)
        self.at = past_blanks(self.at)
        if self.at[0] != ord(","):
            self.refuse()
        self.at += 1
        size: u64 = self.size(10)
        if self.has_more():
            self.refuse()
        if letter == ord("i"):
            self.fetch(address)
        elif letter == ord("l"):
            self.access(LOAD, address, size)
        elif letter == ord("s"):
            self.access(STORE, address, size)
        elif letter == ord("m"):
            self.access(MODIFY, address, size)
        else:
            self.refuse()
        return 0


@cython.cfunc
@cython.exceptval(check=False)
def is_blank(character: u8) -> cython.bint:
    return character in (ord(" "), ord("\t"))


@cython.cfunc
@cython.exceptval(check=False)
def is_line_end(character: u8) -> cython.bint:
    return character in (ord("\n"), ord("\r"))


@cython.cfunc
@cython.exceptval(check=False)
def past_blanks(at: p_u8) -> p_u8:
    while is_blank(at[0]):
        at += 1
    return at


@cython.cfunc
@cython.exceptval(check=False)
def line_end(at: p_u8) -> p_u8:
    while not is_line_end(at[0]):
        at += 1
    return at
