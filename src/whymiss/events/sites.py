"""Static facts about the code that records refer to by number."""

from collections.abc import Iterable
from enum import IntFlag
from functools import partial
from itertools import count
from struct import Struct
from typing import NamedTuple

import numpy as np

from whymiss.errors import WhymissError

MAX_SITES = 1 << 24
SITE_DTYPE = np.dtype([("size", "<u2"), ("flags", "<u2"), ("function", "<u4")])
_SITE = Struct("<HHI")  # the same, and several times quicker to write


class CodeAddress(NamedTuple):
    """A place in code that is the same in every process."""

    path: str  # the ELF file, or a name in brackets for code that has none
    address: int  # as in the file's symbol table, before the load bias


class SiteFlag(IntFlag):
    STACK_POINTER = 1  # addressed from the stack pointer, so in its function's own frame
    FRAME_POINTER = 2  # addressed from the register that may be the frame pointer
    CHARGE_CALLER = 4  # inside memcpy or its kin, whose cost belongs to the calling line


class Sites:
    """Numbers every memory operand (a site) and every function. Number 0 means none."""

    def __init__(self) -> None:
        # Never resized, so a kernel may hold a pointer to it while the translator appends.
        self.table = np.zeros(MAX_SITES, SITE_DTYPE)
        self._table_bytes = self.table.view(np.uint8).data
        self.addresses = [CodeAddress("", 0)]
        self.functions = [CodeAddress("", 0)]
        self._sites: dict[tuple[CodeAddress, int, int, int], int] = {}
        self._functions: dict[CodeAddress, int] = {}

    def site(self, at: CodeAddress, operand: int, size: int, flags: int, function: int) -> int:
        """`operand` tells apart the accesses of one instruction. A site has one record kind."""
        key = at, operand, size, flags
        number = self._sites.get(key)
        if number is None:
            number = self._sites[key] = self.add(at, size, flags, function)
        return number

    def add(self, at: CodeAddress, size: int, flags: int, function: int) -> int:
        number = len(self.addresses)
        if number == MAX_SITES:
            raise WhymissError(
                f"The program ran more than {MAX_SITES:,} distinct memory instructions; "
                "profile a smaller part of it."
            )
        _SITE.pack_into(self._table_bytes, number * _SITE.size, size, flags, function)
        self.addresses.append(at)
        return number

    @property
    def operands(self) -> list[int]:
        """Of each site after 0, if site() made them all."""
        return [key[1] for key in self._sites]

    def extend(self, places: Iterable[tuple[str, int]], operands: list[int], table: bytes) -> None:
        """As site() for each of many new ones, with their rows of the table."""
        first, rows = len(self.addresses), np.frombuffer(table, SITE_DTYPE)
        self.table[first : first + len(rows)] = rows
        self.addresses += map(partial(tuple.__new__, CodeAddress), places)
        facts = operands, rows["size"].tolist(), rows["flags"].tolist()
        self._sites.update(zip(zip(self.addresses[first:], *facts, strict=True), count(first)))

    def function(self, entry: CodeAddress) -> int:
        number = self._functions.setdefault(entry, len(self.functions))
        if number == len(self.functions):
            self.functions.append(entry)
        return number
