# cython: annotation_typing=False, boundscheck=True, infer_types=True
"""Ranges of code: where a scope is, and where a location holds (DWARF 5, 2.6.2 and 2.17)."""

from bisect import bisect_right
from collections.abc import Iterable
from operator import itemgetter
from typing import Generic, TypeVar

import cython
from elftools.dwarf.enums import ENUM_DW_LLE, ENUM_DW_RLE

from whymiss.symbols.dwarf.cursor import Cursor
from whymiss.symbols.dwarf.entries import Entry
from whymiss.symbols.dwarf.forms import ADDRESS_SIZE, short_names
from whymiss.symbols.dwarf.units import Unit

T = TypeVar("T")
Located = tuple[int, int, bytes]  # a range, and the expression that holds in it
LOCATION_ENTRIES = short_names(ENUM_DW_LLE)
RANGE_ENTRIES = short_names(ENUM_DW_RLE)
LAST_ADDRESS = cython.declare(cython.size_t, 0xFFFF_FFFF_FFFF_FFFF)


class RangeMap(Generic[T]):
    """Finds what lies at an address, among ranges that do not overlap."""

    def __init__(self, ranges: Iterable[tuple[int, int, T]]) -> None:
        self._ranges = sorted([r for r in ranges if r[0] < r[1]], key=itemgetter(0, 1))
        self._starts = [start for start, _, _ in self._ranges]

    def get(self, address: int) -> T | None:
        index = bisect_right(self._starts, address) - 1
        if index < 0 or address >= self._ranges[index][1]:
            return None
        return self._ranges[index][2]


def is_discarded(start: int) -> bool:
    """Linkers keep the debug info of code that they drop, with one of these as its address."""
    return start <= 1 or start >= LAST_ADDRESS - 1


def code_ranges(entry: Entry) -> list[tuple[int, int]]:
    if "ranges" in entry.values:
        listed = _read_list(entry, "ranges")
        return [(start, end) for start, end, _ in listed if not is_discarded(start)]
    if "high_pc" not in entry.values or is_discarded(low := entry.number("low_pc") or 0):
        return []
    high = entry.number("high_pc") or 0
    return [(low, high if entry.forms["high_pc"].startswith("addr") else low + high)]


def locations(entry: Entry, attribute: str) -> list[Located]:
    """A location attribute, as expressions and the code for which each holds."""
    value = entry.values.get(attribute)
    if isinstance(value, bytes):
        return [(0, LAST_ADDRESS, value)]
    return [] if value is None else _read_list(entry, attribute)


def _read_list(entry: Entry, attribute: str) -> list[Located]:
    unit, offset, located = entry.unit, int(entry.values[attribute]), attribute != "ranges"
    base = unit.base_address
    if unit.version < 5:
        section = unit.dwarf.section(".debug_loc" if located else ".debug_ranges")
        return _read_pairs(Cursor(section, offset), base, located)
    lists = "loclists" if located else "rnglists"
    if entry.forms[attribute] != "sec_offset":
        offset = unit.indexed(f".debug_{lists}", f"{lists}_base", offset, unit.offset_size)
        offset += unit.root.number(f"{lists}_base") or 0
    return _read_tagged(Cursor(unit.dwarf.section(f".debug_{lists}"), offset), unit, base, located)


def _read_pairs(cursor: Cursor, base: int, located: bool) -> list[Located]:
    found: list[Located] = []
    while True:
        start, end = cursor.fixed(ADDRESS_SIZE), cursor.fixed(ADDRESS_SIZE)
        if start == end == 0:
            return found
        if start == LAST_ADDRESS:
            base = end
        else:
            expression = cursor.take(cursor.fixed(2)) if located else b""
            found.append((base + start, base + end, expression))


def _read_tagged(cursor: Cursor, unit: Unit, base: int, located: bool) -> list[Located]:
    found = []
    kinds = LOCATION_ENTRIES if located else RANGE_ENTRIES
    while (kind := kinds[cursor.byte()]) != "end_of_list":
        if kind == "base_address":
            base = cursor.fixed(ADDRESS_SIZE)
            continue
        if kind == "base_addressx":
            base = unit.address(cursor.uleb())
            continue
        if kind == "offset_pair":
            start, end = base + cursor.uleb(), base + cursor.uleb()
        elif kind == "start_end":
            start, end = cursor.fixed(ADDRESS_SIZE), cursor.fixed(ADDRESS_SIZE)
        elif kind == "startx_endx":
            start, end = unit.address(cursor.uleb()), unit.address(cursor.uleb())
        elif kind == "start_length":
            start = cursor.fixed(ADDRESS_SIZE)
            end = start + cursor.uleb()
        elif kind == "startx_length":
            start = unit.address(cursor.uleb())
            end = start + cursor.uleb()
        else:
            start, end = 0, LAST_ADDRESS
        found.append((start, end, cursor.take(cursor.uleb()) if located else b""))
    return found
