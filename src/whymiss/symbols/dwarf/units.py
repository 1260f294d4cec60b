"""The units that a file's debug info is divided into."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cache, cached_property

import numpy as np
from elftools.dwarf.enums import ENUM_DW_LANG, ENUM_DW_UT
from numpy.typing import NDArray

from whymiss.symbols.dwarf.cursor import Cursor, Data, Value
from whymiss.symbols.dwarf.entries import Entry, Tree
from whymiss.symbols.dwarf.forms import ADDRESS_SIZE, RECORD_TAGS, encodings, short_names

LANGUAGES = short_names(ENUM_DW_LANG)
UNIT_KINDS = short_names(ENUM_DW_UT)
LARGEST_UNIT = 2**31 - 1  # bytes


class Dwarf:
    """The debug info of one file. `section` gives the contents of a section by name."""

    def __init__(self, section: Callable[[str], Data], supplement: Dwarf | None = None) -> None:
        self.section = cache(section)
        self.supplement = supplement

    @cached_property
    def units(self) -> list[Unit]:
        return self._read_units(".debug_info")

    @cached_property
    def strings(self) -> Data:
        return self.section(".debug_str")

    def _read_units(self, name: str) -> list[Unit]:
        units = []
        cursor = Cursor(self.section(name))
        while cursor.at < cursor.size:
            units.append(Unit(self, cursor, "type" if name == ".debug_types" else "compile"))
            cursor.at = units[-1].end
        return units

    def entry_at(self, offset: int) -> Entry:
        return self.units[bisect_right(self._unit_starts, offset) - 1].tree.entry_at(offset)

    @cached_property
    def _unit_starts(self) -> list[int]:
        return [unit.start for unit in self.units]

    def follow(self, form: str, value: int) -> Entry | None:
        """A reference from one unit into another."""
        match form:
            case "ref_addr":
                return self.entry_at(value)
            case "ref_sig8":
                unit = self._type_units[value]
                return unit.tree.entry_at(unit.start + unit.type_offset)
            case "GNU_ref_alt" | "ref_sup4" | "ref_sup8" if self.supplement:
                return self.supplement.entry_at(value)
        return None

    @cached_property
    def _type_units(self) -> dict[int, Unit]:
        units = self.units + self._read_units(".debug_types")
        return {unit.signature: unit for unit in units if unit.kind == "type"}

    def definition(self, declaration: Entry) -> Entry:
        """A struct's definition. Compilers often emit it in only one of the units that use it."""
        if defined := declaration.reference("signature"):
            return defined
        name, qualifiers = declaration.name, declaration.qualifiers
        hashes, offsets = self._records
        first, last = hashes.searchsorted(hash(name)), hashes.searchsorted(hash(name), "right")
        for entry in map(self.entry_at, offsets[first:last].tolist()):
            if name and entry.name == name and entry.qualifiers == qualifiers:
                return entry
        return declaration

    @cached_property
    def _records(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The hashes of their names, in order, and their offsets. The names can be very long."""
        hashes, offsets = array("q"), array("q")
        for unit in self.units:
            found = unit.tree.find(_is_defined_record)
            hashes.extend([hash(unit.tree.glimpse(offset).name) for offset in found])
            offsets.extend(found)
        order = np.argsort(hashes, kind="stable")
        return np.array(hashes)[order], np.array(offsets)[order]


def _is_defined_record(tag: str, forms: Mapping[str, str]) -> bool:
    return tag in RECORD_TAGS and "byte_size" in forms


class Unit:
    def __init__(self, dwarf: Dwarf, cursor: Cursor, kind: str) -> None:
        self.dwarf = dwarf
        self.start = cursor.at
        self.end, self.offset_size = cursor.initial_length()
        if self.end - self.start > LARGEST_UNIT:
            raise ValueError("a unit of over 2 GiB")
        self.version = cursor.fixed(2)
        if not 2 <= self.version <= 5:
            raise ValueError(f"DWARF version {self.version}")
        self.kind = kind
        if self.version == 5:
            self.kind = UNIT_KINDS[cursor.byte()]
            cursor.byte()  # the address size
        table = Cursor(dwarf.section(".debug_abbrev"), cursor.fixed(self.offset_size))
        if self.version < 5:
            cursor.byte()  # the address size
        self.signature = cursor.fixed(8) if self.kind in ("type", "skeleton") else 0
        self.type_offset = cursor.fixed(self.offset_size) if self.kind == "type" else 0
        self.encodings = encodings(self.version, self.offset_size)
        self.tree = Tree(self, cursor, table)

    @cached_property
    def root(self) -> Entry:
        return self.tree.root

    @cached_property
    def base_address(self) -> int:
        return self.root.number("low_pc") or 0

    @cached_property
    def language(self) -> str:
        return LANGUAGES.get(self.root.number("language") or 0, "")

    def string(self, form: str, value: Value) -> str:
        if not isinstance(value, int):
            return str(value)
        dwarf = self.dwarf
        if form.startswith("strx"):
            value = self.indexed(".debug_str_offsets", "str_offsets_base", value, self.offset_size)
        elif form in ("GNU_strp_alt", "strp_sup"):
            if not dwarf.supplement:
                raise ValueError("the supplementary file is missing")
            dwarf = dwarf.supplement
        strings = dwarf.section(".debug_line_str") if form == "line_strp" else dwarf.strings
        return Cursor(strings, value).string()

    def address(self, index: int) -> int:
        return self.indexed(".debug_addr", "addr_base", index, ADDRESS_SIZE)

    def indexed(self, section: str, base: str, index: int, size: int) -> int:
        start = self.root.number(base) or 0
        return Cursor(self.dwarf.section(section), start + index * size).fixed(size)
