"""Units and their trees of entries."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property

from elftools.dwarf.enums import ENUM_DW_LANG, ENUM_DW_UT

from whymiss.symbols.dwarf.cursor import Cursor
from whymiss.symbols.dwarf.forms import (
    Abbreviation,
    Abbreviations,
    Value,
    fixed_sizes,
    read_value,
    short_names,
)

LANGUAGES = short_names(ENUM_DW_LANG)
UNIT_KINDS = short_names(ENUM_DW_UT)
ADDRESS_SIZE = 8
RECORD_TAGS = ("structure_type", "class_type", "union_type")


class Dwarf:
    """The debug info of one file. `section` gives the contents of a section by name."""

    def __init__(self, section: Callable[[str], bytes], supplement: Dwarf | None = None) -> None:
        self.section = cache(section)
        self.supplement = supplement

    @cached_property
    def units(self) -> list[Unit]:
        return self._read_units(".debug_info")

    def _read_units(self, name: str) -> list[Unit]:
        units = []
        cursor = Cursor(self.section(name))
        while cursor.at < len(cursor.data):
            units.append(Unit(self, cursor, "type" if name == ".debug_types" else "compile"))
            cursor.at = units[-1].end
        return units

    def entry_at(self, offset: int) -> Entry:
        index = bisect_right(self.units, offset, key=lambda unit: unit.start) - 1
        return self.units[index].entry_at(offset)

    @cached_property
    def type_units(self) -> dict[int, Unit]:
        units = self.units + self._read_units(".debug_types")
        return {unit.signature: unit for unit in units if unit.kind == "type"}

    def definition(self, declaration: Entry) -> Entry:
        """A struct's definition. Compilers often emit it in only one of the units that use it."""
        if defined := declaration.reference("signature"):
            return defined
        candidates = self._records.get(declaration.name, [])
        return next((e for e in candidates if e.qualifiers == declaration.qualifiers), declaration)

    @cached_property
    def _records(self) -> dict[str, list[Entry]]:
        records: dict[str, list[Entry]] = {}
        for unit in self.units:
            for entry in unit.find(RECORD_TAGS, "byte_size"):
                if entry.name:
                    records.setdefault(entry.name, []).append(entry)
        return records


class Unit:
    def __init__(self, dwarf: Dwarf, cursor: Cursor, kind: str) -> None:
        self.dwarf = dwarf
        self.data = cursor.data
        self.start = cursor.at
        self.end, self.offset_size = cursor.initial_length()
        self.version = cursor.unsigned(2)
        if not 2 <= self.version <= 5:
            raise ValueError(f"DWARF version {self.version}")
        self.kind = kind
        if self.version == 5:
            self.kind = UNIT_KINDS[cursor.byte()]
            cursor.byte()  # the address size
        table = Cursor(dwarf.section(".debug_abbrev"), cursor.unsigned(self.offset_size))
        if self.version < 5:
            cursor.byte()  # the address size
        self.signature = cursor.unsigned(8) if self.kind in ("type", "skeleton") else 0
        self.type_offset = cursor.unsigned(self.offset_size) if self.kind == "type" else 0
        self.sizes = fixed_sizes(self.version, self.offset_size)
        self.abbreviations = Abbreviations(table, self.sizes)
        self._first = cursor.at
        self._entries: dict[int, Entry] = {}

    @cached_property
    def root(self) -> Entry:
        return self.entry(0)

    @cached_property
    def language(self) -> str:
        return LANGUAGES.get(self.root.number("language") or 0, "")

    @cached_property
    def tree(self) -> Tree:
        return Tree(Cursor(self.data, self._first), self.end, self.abbreviations)

    def entry(self, index: int) -> Entry:
        if index not in self._entries:
            offset = self.tree.offsets[index] if index else self._first
            self._entries[index] = Entry(self, index, offset)
        return self._entries[index]

    def entry_at(self, offset: int) -> Entry:
        index = bisect_left(self.tree.offsets, offset)
        if self.tree.offsets[index] != offset:
            raise ValueError("a reference into the middle of an entry")
        return self.entry(index)

    def find(self, tags: Collection[str], *any_of: str) -> Iterator[Entry]:
        """The entries that have one of the tags and one of the attributes."""
        shapes = self.tree.shapes
        wanted = {
            shape
            for shape in self.abbreviations.values()
            if shape.tag in tags and not shape.forms.keys().isdisjoint(any_of)
        }
        return (self.entry(index) for index, shape in enumerate(shapes) if shape in wanted)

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
        name = ".debug_line_str" if form == "line_strp" else ".debug_str"
        return Cursor(dwarf.section(name), value).string()

    def address(self, index: int) -> int:
        return self.indexed(".debug_addr", "addr_base", index, ADDRESS_SIZE)

    def indexed(self, section: str, base: str, index: int, size: int) -> int:
        start = self.root.number(base) or 0
        return Cursor(self.dwarf.section(section), start + index * size).unsigned(size)


class Tree:
    """Where each entry of a unit is and whose child it is, from one pass that decodes nothing."""

    def __init__(self, cursor: Cursor, end: int, abbreviations: Abbreviations) -> None:
        self.offsets = offsets = array("Q")
        self.parents = parents = array("l")
        self.shapes: list[Abbreviation] = []
        self.ends: dict[int, int] = {}  # of an entry with children: the index past the last
        data, at, parent, shapes = cursor.data, cursor.at, -1, self.shapes
        while at < end:
            start, code = at, data[at]
            at += 1
            if code >= 0x80:
                cursor.at = start
                code = cursor.uleb()
                at = cursor.at
            if not code:
                if parent <= 0:
                    break
                self.ends[parent] = len(shapes)
                parent = parents[parent]
                continue
            shape = abbreviations[code]
            offsets.append(start)
            parents.append(parent)
            if shape.has_children:
                parent = len(shapes)
            shapes.append(shape)
            for skipped, read in shape.steps:
                cursor.at = at + skipped
                read(cursor)
                at = cursor.at
            at += shape.tail
        self.ends[0] = len(shapes)


class Entry:
    """A debugging information entry. Tags and attributes go by their names without the prefix."""

    def __init__(self, unit: Unit, index: int, offset: int) -> None:
        self.unit = unit
        self._index = index
        cursor = Cursor(unit.data, offset)
        shape = unit.abbreviations[cursor.uleb()]
        self.tag = shape.tag
        self.forms = shape.forms
        self.values: dict[str, Value] = {
            attribute: read_value(cursor, form, unit.sizes)
            for attribute, form in shape.forms.items()
        }
        self.values.update(shape.constants)

    @property
    def parent(self) -> Entry | None:
        index = self.unit.tree.parents[self._index]
        return self.unit.entry(index) if index >= 0 else None

    def children(self, *tags: str) -> Iterator[Entry]:
        tree = self.unit.tree
        index, end = self._index + 1, tree.ends.get(self._index, 0)
        while index < end:
            if tree.shapes[index].tag in tags:
                yield self.unit.entry(index)
            index = tree.ends.get(index, index + 1)

    @cached_property
    def lineage(self) -> list[Entry]:
        """This entry, then the abstract instance and the declaration that it completes."""
        origin = self._follow("abstract_origin") or self._follow("specification")
        return [self, *origin.lineage] if origin else [self]

    def holder(self, attribute: str) -> Entry | None:
        """The entry in the lineage that has an attribute."""
        if attribute in self.values:
            return self
        return next((entry for entry in self.lineage if attribute in entry.values), None)

    def number(self, attribute: str) -> int | None:
        """A constant; None also if the attribute is an expression or a reference."""
        holder = self.holder(attribute)
        if not holder or "ref" in (form := holder.forms[attribute]):
            return None
        value = holder.values[attribute]
        if not isinstance(value, int):
            return None
        return holder.unit.address(value) if form.startswith("addrx") else value

    def text(self, attribute: str) -> str:
        holder = self.holder(attribute)
        if not holder:
            return ""
        return holder.unit.string(holder.forms[attribute], holder.values[attribute])

    def reference(self, attribute: str) -> Entry | None:
        holder = self.holder(attribute)
        return holder._follow(attribute) if holder else None

    def _follow(self, attribute: str) -> Entry | None:
        value, dwarf = self.values.get(attribute), self.unit.dwarf
        if not isinstance(value, int):
            return None
        match self.forms[attribute]:
            case "ref1" | "ref2" | "ref4" | "ref8" | "ref_udata":
                return self.unit.entry_at(self.unit.start + value)
            case "ref_addr":
                return dwarf.entry_at(value)
            case "ref_sig8":
                unit = dwarf.type_units[value]
                return unit.entry_at(unit.start + unit.type_offset)
            case "GNU_ref_alt" | "ref_sup4" | "ref_sup8" if dwarf.supplement:
                return dwarf.supplement.entry_at(value)
        return None

    @cached_property
    def name(self) -> str:
        return self.text("name")

    @cached_property
    def qualifiers(self) -> tuple[str, ...]:
        """The namespaces and classes that it is declared in, outermost first."""
        parent = self.lineage[-1].parent
        if not parent or parent.tag not in ("namespace", *RECORD_TAGS):
            return ()
        return (*parent.qualifiers, parent.name) if parent.name else parent.qualifiers
