# cython: annotation_typing=False, boundscheck=True, infer_types=True
"""A unit's tree of entries."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import cython

from whymiss.symbols.dwarf.cursor import VARIABLE_ENCODINGS, Cursor, Value
from whymiss.symbols.dwarf.forms import ATTRIBUTES, FORM_CODES, FORMS, RECORD_TAGS, TAGS

if TYPE_CHECKING:
    from whymiss.symbols.dwarf.units import Unit

LONGEST_CHAIN = 256  # of origins or of qualifiers; damaged debug info may hold a cycle
MOST_ABBREVIATIONS = 1 << 20  # in a unit; compilers number them from 1
LONGEST_FIXED = min(VARIABLE_ENCODINGS.values()) - 1
IMPLICIT_CONST = cython.declare(cython.long, FORM_CODES["implicit_const"])

# A branch is an entry that has children. Offsets count from the start of the unit.
START = cython.declare(cython.long, 0)
END = cython.declare(cython.long, 1)  # past its last child
PARENT = cython.declare(cython.long, 2)  # a branch's index
BRANCH_FIELDS = cython.declare(cython.long, 3)

Wanted = Callable[[str, Mapping[str, str]], bool]

_shapes: dict[tuple[int, int, bytes], Abbreviation] = {}  # which units have in common


class Abbreviation:
    """The shape that entries share: a tag, and the form of each attribute (DWARF 5, 7.5.3)."""

    def __init__(self, cursor: Cursor, encodings: Mapping[str, int]) -> None:
        self.tag = TAGS.get(cursor.uleb(), "")
        self.has_children = cursor.byte() != 0
        self.forms: dict[str, str] = {}
        self.constants: dict[str, Value] = {}
        self.stored: list[str] = []  # the attributes that each entry has its own value for
        self.asked_by: Wanted | None = None  # the latest search
        self.is_wanted = False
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
        strides = stored_as[:1]
        for encoding in stored_as[1:]:
            if strides[len(strides) - 1] + encoding <= LONGEST_FIXED:
                strides[len(strides) - 1] += encoding
            else:
                strides.append(encoding)
        self.strides = bytes(strides)  # the same, with neighbours of fixed size joined


class Tree:
    """Entries are decoded when they are asked for. Only those with children are indexed."""

    def __init__(self, unit: Unit, entries: Cursor, abbreviations: Cursor) -> None:
        self.unit = unit
        self.data, self.first = entries.data, entries.at
        self.start, self.end = unit.start, unit.end
        self.table = abbreviations
        self.abbreviations: list[Abbreviation | None] = []  # by code
        self.entries: dict[int, Entry] = {}  # by offset
        self.memory = bytearray()
        self.branches: Any = cython.NULL
        self.branch_count = 0
        self.is_indexed = False

    def abbreviation(self, code: int) -> Abbreviation:
        while code >= len(self.abbreviations) or self.abbreviations[code] is None:
            self.read_abbreviation()
        return cython.cast(Abbreviation, self.abbreviations[code])

    def read_abbreviation(self) -> None:
        table = self.table
        code, start = table.uleb(), table.at
        if not 0 < code < MOST_ABBREVIATIONS:
            table.at = table.size
            raise KeyError("an entry has no abbreviation")
        table.uleb(), table.byte()  # the tag, and whether it has children
        while table.uleb():
            if table.uleb() == IMPLICIT_CONST:
                table.uleb()
        table.uleb()
        key = self.unit.version, self.unit.offset_size, table.start[start : table.at]
        if (shape := _shapes.get(key)) is None:
            shape = _shapes[key] = Abbreviation(Cursor(key[2]), self.unit.encodings)
        while len(self.abbreviations) <= code:
            self.abbreviations.append(None)
        self.abbreviations[code] = shape

    def find(self, wanted: Wanted) -> list[int]:
        """The offsets of entries of some shapes, in one pass that decodes nothing.

        `wanted` is given a tag and the form of each attribute. The first pass makes the index.
        """
        cursor, found = Cursor(self.data, self.first), []
        is_first = not self.is_indexed
        parent = -1
        if is_first:
            self.branch_count = 0
        while cursor.at < self.end:
            start = cursor.at
            if not (code := cursor.uleb()):
                if is_first and parent >= 0:
                    branch = self.branches + parent * BRANCH_FIELDS
                    branch[END], parent = cursor.at - self.start, branch[PARENT]
                continue
            shape = self.abbreviation(code)
            if shape.asked_by is not wanted:
                shape.asked_by, shape.is_wanted = wanted, wanted(shape.tag, shape.forms)
            if shape.is_wanted:
                found.append(start)
            if is_first and shape.has_children:
                parent = self.add_branch(start, parent)
            for encoding in shape.strides:
                cursor.skip_value(encoding)
        self.is_indexed = True
        return found

    def add_branch(self, start: int, parent: int) -> int:
        if (self.branch_count + 1) * BRANCH_FIELDS * cython.sizeof(cython.int) > len(self.memory):
            self.memory += bytes(len(self.memory) // 4 + 1024)
            self.branches = cython.cast(cython.p_int, cython.cast(cython.p_char, self.memory))
        branch = self.branches + self.branch_count * BRANCH_FIELDS
        branch[START], branch[END] = start - self.start, self.end - self.start
        branch[PARENT] = parent
        self.branch_count += 1
        return self.branch_count - 1

    def last_branch(self, offset: int) -> int:
        """The index of the last that starts at or before an offset, or -1."""
        if not self.is_indexed:
            self.find(_nothing)
        low, high = 0, self.branch_count
        while low < high:
            middle = (low + high) // 2
            if self.branches[middle * BRANCH_FIELDS + START] <= offset - self.start:
                low = middle + 1
            else:
                high = middle
        return low - 1

    def parent_of(self, offset: int) -> Entry | None:
        index = self.last_branch(offset - 1)
        while index >= 0:
            branch = self.branches + index * BRANCH_FIELDS
            if offset - self.start < branch[END]:
                return self.entry_at(self.start + branch[START])
            index = branch[PARENT]
        return None

    def children_of(self, offset: int, tags: tuple[str, ...]) -> list[Entry]:
        cursor, found = Cursor(self.data, offset), []
        while cursor.at < self.end:
            start = cursor.at
            if not (code := cursor.uleb()):
                break
            shape = self.abbreviation(code)
            for encoding in shape.strides:
                cursor.skip_value(encoding)
            if start == offset:
                if not shape.has_children:
                    break
                continue
            if shape.tag in tags:
                found.append(self.entry_at(start))
            if shape.has_children:
                index = self.last_branch(start)
                if index < 0 or self.start + self.branches[index * BRANCH_FIELDS + START] != start:
                    raise ValueError("a reference into the middle of an entry")
                cursor.at = max(cursor.at, self.start + self.branches[index * BRANCH_FIELDS + END])
        return found

    @property
    def root(self) -> Entry:
        return self.entry_at(self.first)

    def entry_at(self, offset: int) -> Entry:
        """Always the same object for one entry."""
        if (entry := self.entries.get(offset)) is None:
            entry = self.entries[offset] = self.glimpse(offset)
        return entry

    def glimpse(self, offset: int) -> Entry:
        """An entry that is not kept, for searches through many."""
        if not self.first <= offset < self.end:
            raise ValueError("a reference out of its unit")
        return Entry(self, offset)


def _nothing(tag: str, forms: Mapping[str, str]) -> bool:
    return False


class Entry:
    """A debugging information entry. Tags and attributes go by their names without the prefix."""

    def __init__(self, tree: Tree, offset: int) -> None:
        self.tree = tree
        self.offset = offset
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
        return self.tree.parent_of(self.offset)

    def children(self, *tags: str) -> list[Entry]:
        return self.tree.children_of(self.offset, tags)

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
