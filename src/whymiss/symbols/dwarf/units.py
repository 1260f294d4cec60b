"""The units that a file's debug info is divided into."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from functools import cache, cached_property

from elftools.dwarf.enums import ENUM_DW_LANG, ENUM_DW_UT

from whymiss.symbols.dwarf.cursor import Cursor, Value
from whymiss.symbols.dwarf.entries import Entry, Tree
from whymiss.symbols.dwarf.forms import ADDRESS_SIZE, RECORD_TAGS, encodings, short_names

LANGUAGES = short_names(ENUM_DW_LANG)
UNIT_KINDS = short_names(ENUM_DW_UT)


class Dwarf:
    """The debug info of one file. `section` gives the contents of a section by name."""

    def __init__(self, section: Callable[[str], bytes], supplement: Dwarf | None = None) -> None:
        self.section = cache(section)
        self.supplement = supplement

    @cached_property
    def units(self) -> list[Unit]:
        return self._read_units(".debug_info")

    @cached_property
    def strings(self) -> bytes:
        return self.section(".debug_str")

    def _read_units(self, name: str) -> list[Unit]:
        units = []
        cursor = Cursor(self.section(name))
        while cursor.at < len(cursor.data):
            units.append(Unit(self, cursor, "type" if name == ".debug_types" else "compile"))
            cursor.at = units[-1].end
        return units

    def entry_at(self, offset: int) -> Entry:
        index = bisect_right(self.units, offset, key=lambda unit: unit.start) - 1
        return self.units[index].tree.entry_at(offset)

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
        candidates, qualifiers = self._records.get(declaration.name, []), declaration.qualifiers
        return next((entry for entry in candidates if entry.qualifiers == qualifiers), declaration)

    @cached_property
    def _records(self) -> dict[str, list[Entry]]:
        records: dict[str, list[Entry]] = {}
        for unit in self.units:
            for entry in unit.tree.find(
                lambda tag, forms: tag in RECORD_TAGS and "byte_size" in forms
            ):
                if name := entry.name:
                    records.setdefault(name, []).append(entry)
        return records


class Unit:
    def __init__(self, dwarf: Dwarf, cursor: Cursor, kind: str) -> None:
        self.dwarf = dwarf
        self.start = cursor.at
        self.end, self.offset_size = cursor.initial_length()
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
