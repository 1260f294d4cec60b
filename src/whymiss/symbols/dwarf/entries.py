# cython: annotation_typing=False, boundscheck=True, infer_types=True
"""A unit's tree of entries."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import cython

from whymiss.symbols.dwarf.cursor import Cursor, Value
from whymiss.symbols.dwarf.forms import ATTRIBUTES, FORMS, RECORD_TAGS, TAGS

if TYPE_CHECKING:
    from whymiss.symbols.dwarf.units import Unit

LONGEST_CHAIN = 256  # of origins or of qualifiers; damaged debug info may hold a cycle


class Abbreviation:
    """The shape that entries share: a tag, and the form of each attribute (DWARF 5, 7.5.3)."""

    def __init__(self, cursor: Cursor, encodings: Mapping[str, int]) -> None:
        self.tag = TAGS.get(cursor.uleb(), "")
        self.has_children = cursor.byte() != 0
        self.forms: dict[str, str] = {}
        self.constants: dict[str, Value] = {}
        self.stored: list[str] = []  # the attributes that each entry has its own value for
        self.is_wanted = False  # by the latest search
        stored_as = []
        while code := cursor.uleb():
            attribute = ATTRIBUTES.get(code) or hex(code)
            self.forms[attribute] = form = FORMS[cursor.uleb()]
            if form == "implicit_const":
                self.constants[attribute] = cursor.sleb()
            elif form == "flag_present":
                self.constants[attribute] = 1
            else:
                self.stored.append(attribute)
                stored_as.append(encodings[form])
        cursor.uleb()  # the other half of the closing pair
        self.encodings = bytes(stored_as)


class Tree:
    """Only the root is read at first. Other entries are decoded when they are asked for."""

    def __init__(self, unit: Unit, entries: Cursor, abbreviations: Cursor) -> None:
        self.unit = unit
        self.data, self.first = entries.data, entries.at
        self.table = abbreviations
        self.abbreviations: dict[int, Abbreviation] = {}
        self.entries: dict[int, Entry] = {}  # by offset
        # The rest is by index, in the order of the file.
        self.offsets = array("q", [self.first])
        self.parents = array("i", [-1])
        self.shapes: list[Abbreviation] = []
        self.ends: dict[int, int] = {}  # of an entry with children: the index past the last

    def abbreviation(self, code: int) -> Abbreviation:
        while (shape := self.abbreviations.get(code)) is None:
            if not (following := self.table.uleb()):
                self.table.at -= 1
                raise KeyError(code)
            self.abbreviations[following] = Abbreviation(self.table, self.unit.encodings)
        return shape

    def scan(self) -> None:
        """Finds where each entry is and whose child it is, in one pass that decodes nothing."""
        if self.shapes:
            return
        cursor, end = Cursor(self.data, self.first), self.unit.end
        parent = -1
        offsets: list[int] = []
        parents: list[int] = []
        shapes: list[Abbreviation] = []
        while cursor.at < end:
            start = cursor.at
            code = cursor.uleb()
            if not code:
                if parent <= 0:
                    break
                self.ends[parent] = len(shapes)
                parent = parents[parent]
                continue
            shape = self.abbreviation(code)
            offsets.append(start)
            parents.append(parent)
            if shape.has_children:
                parent = len(shapes)
            shapes.append(shape)
            for encoding in shape.encodings:
                cursor.skip_value(encoding)
        self.ends[0] = len(shapes)
        self.offsets, self.parents, self.shapes = array("q", offsets), array("i", parents), shapes

    @property
    def root(self) -> Entry:
        return self.entry(0)

    def entry(self, index: int) -> Entry:
        offset = self.offsets[index]
        if (entry := self.entries.get(offset)) is None:
            entry = self.entries[offset] = Entry(self, index, offset)
        return entry

    def entry_at(self, offset: int) -> Entry:
        if (entry := self.entries.get(offset)) is not None:
            return entry
        self.scan()
        index = bisect_left(self.offsets, offset)
        if self.offsets[index] != offset:
            raise ValueError("a reference into the middle of an entry")
        return self.entry(index)

    def find(self, wanted: Callable[[str, Mapping[str, str]], bool]) -> list[Entry]:
        """The entries of some shapes. `wanted` is given a tag and the form of each attribute."""
        self.scan()
        shape = cython.declare(Abbreviation)
        for shape in self.abbreviations.values():
            shape.is_wanted = wanted(shape.tag, shape.forms)
        found = []
        for index in range(len(self.shapes)):
            shape = self.shapes[index]
            if shape.is_wanted:
                found.append(self.entry(index))
        return found


class Entry:
    """A debugging information entry. Tags and attributes go by their names without the prefix."""

    def __init__(self, tree: Tree, index: int, offset: int) -> None:
        self.tree = tree
        self.index = index
        self.unit = self.tree.unit
        cursor = Cursor(self.tree.data, offset)
        shape = self.tree.abbreviation(cursor.uleb())
        self.tag = shape.tag
        self.forms = shape.forms
        self.values = shape.constants.copy()
        for position in range(len(shape.stored)):
            self.values[shape.stored[position]] = cursor.value(shape.encodings[position])

    @property
    def parent(self) -> Entry | None:
        index = self.tree.parents[self.index]
        return self.tree.entry(index) if index >= 0 else None

    def children(self, *tags: str) -> list[Entry]:
        tree, found = self.tree, []
        tree.scan()
        index = self.index + 1
        end = cython.declare(cython.long, tree.ends.get(self.index, 0))
        while index < end:
            shape = cython.cast(Abbreviation, tree.shapes[index])
            if shape.tag in tags:
                found.append(tree.entry(index))
            index = tree.ends.get(index, end) if shape.has_children else index + 1
        return found

    def origin(self) -> Entry | None:
        """The abstract instance or the declaration that this entry completes."""
        return self.follow("abstract_origin") or self.follow("specification")

    @property
    def declaration(self) -> Entry:
        """The last of its origins."""
        entry = self
        for _ in range(LONGEST_CHAIN):
            if (origin := entry.origin()) is None:
                return entry
            entry = origin
        raise ValueError("an entry is its own origin")

    def holder(self, attribute: str) -> Entry | None:
        """This entry or the first of its origins that has an attribute."""
        entry: Entry | None = self
        for _ in range(LONGEST_CHAIN):
            if entry is None or attribute in entry.values:
                return entry
            entry = entry.origin()
        raise ValueError("an entry is its own origin")

    def number(self, attribute: str) -> int | None:
        """A constant; None also if the attribute is an expression or a reference."""
        holder = self.holder(attribute)
        if holder is None or "ref" in (form := holder.forms[attribute]):
            return None
        value = holder.values[attribute]
        if not isinstance(value, int):
            return None
        return holder.unit.address(value) if form.startswith("addrx") else value

    def text(self, attribute: str) -> str:
        holder = self.holder(attribute)
        if holder is None:
            return ""
        form, value = holder.forms[attribute], holder.values[attribute]
        if form == "strp":  # by far the most common
            return Cursor(holder.unit.dwarf.strings, int(value)).string()
        return holder.unit.string(form, value)

    def reference(self, attribute: str) -> Entry | None:
        holder = self.holder(attribute)
        return None if holder is None else holder.follow(attribute)

    def follow(self, attribute: str) -> Entry | None:
        value = self.values.get(attribute)
        if not isinstance(value, int):
            return None
        form = self.forms[attribute]
        if form in ("ref4", "ref1", "ref2", "ref8", "ref_udata"):
            return self.tree.entry_at(self.unit.start + value)
        return self.unit.dwarf.follow(form, value)

    @property
    def name(self) -> str:
        return self.text("name")

    @property
    def qualifiers(self) -> tuple[str, ...]:
        """The namespaces and classes that it is declared in, outermost first."""
        names: list[str] = []
        parent = self.declaration.parent
        for _ in range(LONGEST_CHAIN):
            if parent is None or not (parent.tag == "namespace" or parent.tag in RECORD_TAGS):
                return tuple(filter(None, reversed(names)))
            names.append(parent.name)
            parent = parent.declaration.parent
        raise ValueError("an entry is declared in itself")
