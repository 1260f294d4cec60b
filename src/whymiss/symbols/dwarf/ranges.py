"""Ranges of code: where a scope is, and where a location holds (DWARF 5, 2.6.2 and 2.17)."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Generic, TypeVar

from elftools.dwarf.enums import ENUM_DW_LLE, ENUM_DW_RLE

from whymiss.symbols.dwarf.cursor import Cursor
from whymiss.symbols.dwarf.entries import Entry
from whymiss.symbols.dwarf.forms import ADDRESS_SIZE, short_names
from whymiss.symbols.dwarf.units import Unit

T = TypeVar("T")
LOCATION_ENTRIES = short_names(ENUM_DW_LLE)
RANGE_ENTRIES = short_names(ENUM_DW_RLE)
LAST_ADDRESS = 2**64 - 1


class RangeMap(Generic[T]):
    """Finds what lies at an address, among ranges that do not overlap."""

    def __init__(self, ranges: Iterable[tuple[int, int, T]]) -> None:
        self._ranges = sorted((r for r in ranges if r[0] < r[1]), key=itemgetter(0, 1))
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
        ranges = [(start, end) for start, end, _ in _read_list(entry, "ranges")]
    elif "high_pc" in entry.values:
        low, high = entry.number("low_pc") or 0, entry.number("high_pc") or 0
        ranges = [(low, high if entry.forms["high_pc"].startswith("addr") else low + high)]
    else:
        return []
    return [(start, end) for start, end in ranges if not is_discarded(start)]


def locations(entry: Entry, attribute: str) -> list[tuple[int, int, bytes]]:
    """A location attribute, as expressions and the code for which each holds."""
    value = entry.values.get(attribute)
    if isinstance(value, bytes):
        return [(0, LAST_ADDRESS, value)]
    return [] if value is None else list(_read_list(entry, attribute))


def _read_list(entry: Entry, attribute: str) -> Iterator[tuple[int, int, bytes]]:
    unit, offset, located = entry.unit, int(entry.values[attribute]), attribute != "ranges"
    base = unit.root.number("low_pc") or 0
    if unit.version < 5:
        section = unit.dwarf.section(".debug_loc" if located else ".debug_ranges")
        return _read_pairs(Cursor(section, offset), base, located)
    lists = "loclists" if located else "rnglists"
    if entry.forms[attribute] != "sec_offset":
        offset = unit.indexed(f".debug_{lists}", f"{lists}_base", offset, unit.offset_size)
        offset += unit.root.number(f"{lists}_base") or 0
    return _read_tagged(Cursor(unit.dwarf.section(f".debug_{lists}"), offset), unit, base, located)


def _read_pairs(cursor: Cursor, base: int, located: bool) -> Iterator[tuple[int, int, bytes]]:
    while True:
        start, end = cursor.fixed(ADDRESS_SIZE), cursor.fixed(ADDRESS_SIZE)
        if start == end == 0:
            return
        if start == LAST_ADDRESS:
            base = end
        else:
            yield base + start, base + end, cursor.take(cursor.fixed(2)) if located else b""


def _read_tagged(
    cursor: Cursor, unit: Unit, base: int, located: bool
) -> Iterator[tuple[int, int, bytes]]:
    kinds = LOCATION_ENTRIES if located else RANGE_ENTRIES
    while (kind := kinds[cursor.byte()]) != "end_of_list":
        match kind:
            case "base_address":
                base = cursor.fixed(ADDRESS_SIZE)
                continue
            case "base_addressx":
                base = unit.address(cursor.uleb())
                continue
            case "offset_pair":
                start, end = base + cursor.uleb(), base + cursor.uleb()
            case "start_end":
                start, end = cursor.fixed(ADDRESS_SIZE), cursor.fixed(ADDRESS_SIZE)
            case "startx_endx":
                start, end = unit.address(cursor.uleb()), unit.address(cursor.uleb())
            case "start_length":
                start = cursor.fixed(ADDRESS_SIZE)
                end = start + cursor.uleb()
            case "startx_length":
                start = unit.address(cursor.uleb())
                end = start + cursor.uleb()
            case _:
                start, end = 0, LAST_ADDRESS
        yield start, end, cursor.take(cursor.uleb()) if located else b""
