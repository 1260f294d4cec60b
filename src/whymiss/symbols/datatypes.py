"""Types, reduced to what naming needs: sizes, members, and where the pointers are."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from whymiss.symbols.descriptions import ANONYMOUS
from whymiss.symbols.dwarf.entries import Entry
from whymiss.symbols.dwarf.expressions import parse
from whymiss.symbols.dwarf.forms import ADDRESS_SIZE, RECORD_TAGS
from whymiss.symbols.dwarf.lines import position_of
from whymiss.symbols.dwarf.units import Dwarf
from whymiss.symbols.lazy import lazy
from whymiss.symbols.libraries import LIBRARY_NAMESPACES, is_library_source
from whymiss.symbols.naming import reaches_of
from whymiss.symbols.paths import ELEMENT

MOST_ELEMENTS = 32  # of an array of pointers; the later ones come from the same allocations
MOST_POINTERS = 2048  # in one type
MOST_TYPEDEFS = 64  # in a chain; damaged debug info may hold a cycle
QUALIFIER_TAGS = {"typedef"} | {
    f"{word}_type" for word in ("const", "volatile", "restrict", "atomic", "immutable")
}
POINTER_TAGS = ("pointer_type", "reference_type", "rvalue_reference_type")
PUBLIC_MEMBERS = ("first", "second")  # of library types
# Members of libstdc++'s and libc++'s vectors and of Rust's slices.
FIRST_ELEMENT_MEMBERS = ("_M_start", "__begin_", "data_ptr")
PAST_THE_END_MEMBERS = ("_M_finish", "_M_end_of_storage", "__end_", "__end_cap_", "__cap_")
OPAQUE_LOCK = re.compile(r"(pthread_(mutex|rwlock|cond|barrier)|sem|mtx|cnd|omp_(nest_)?lock)_t")
RUST_SEQUENCES = ("Vec<", "VecDeque<")
RUST_FAT_POINTERS = ("&", "*const ", "*mut ", "alloc::boxed::Box<")


class Kind(Enum):
    SCALAR = auto()
    POINTER = auto()
    DESCRIPTOR = auto()  # a Fortran array that is elsewhere; its address comes first
    ARRAY = auto()
    RECORD = auto()


class Member(NamedTuple):
    name: str  # empty for base classes, anonymous members and the insides of library types
    offset: int
    size: int
    type: Type


class Pointer(NamedTuple):
    """A pointer somewhere inside a type."""

    offset: int
    steps: tuple[str, ...]  # the members that lead to it
    target: Type | None  # None for void
    is_sequence: bool = False  # it points at an array, however short
    is_reference: bool = False

    def element(self, room: int = 0) -> Type | None:
        """What its block, of `room` bytes if known, is an array of. A base class may hide that."""
        element = self.target.element if self.target else None
        if element and element.is_polymorphic and not self.is_sequence and room != element.size:
            return None
        return element


def type_of(entry: Entry) -> Type | None:
    """The type of a variable or member, or what a function returns or a pointer points at."""
    target = entry.reference("type")
    return _unqualified(target) if target else None


@cache
def _unqualified(entry: Entry) -> Type | None:
    target: Entry | None = entry
    alias = ""
    for _ in range(MOST_TYPEDEFS):
        if not target or target.tag not in QUALIFIER_TAGS:
            break
        alias, target = target.name or alias, target.reference("type")
    return _type(target, "" if target.name else alias) if target else None


@cache
def _type(entry: Entry, alias: str) -> Type:
    """Each unit repeats the structs of its headers. They are read once, as one type."""
    if entry.tag not in RECORD_TAGS or not (alias or entry.name) or not _is_shared(entry):
        return Type(entry, alias)
    key = entry.name, alias, entry.qualifiers, entry.number("byte_size"), position_of(entry, "decl")
    return _records(entry.unit.dwarf).setdefault(key, Type(entry, alias))


@cache
def _records(dwarf: Dwarf) -> dict[object, Type]:
    return {}


def _is_shared(record: Entry) -> bool:
    """Whether its name and place identify it. Each instance of a template has its own locals."""
    parent = record.parent
    while parent and parent.name and parent.tag in ("namespace", *RECORD_TAGS):
        parent = parent.parent
    return bool(parent and parent.tag.endswith("_unit")) and "decl_file" in record.values


class Type:
    def __init__(self, entry: Entry, alias: str) -> None:
        self._declaration = entry
        self._alias = alias  # the typedef that names an anonymous type
        if "data_location" in entry.values:
            self.kind = Kind.DESCRIPTOR
        elif entry.tag == "array_type":
            self.kind = Kind.ARRAY
        elif entry.tag in POINTER_TAGS:
            self.kind = Kind.POINTER
        else:
            self.kind = Kind.RECORD if entry.tag in RECORD_TAGS else Kind.SCALAR
        self.is_record = self.kind == Kind.RECORD
        self.is_array = self.kind == Kind.ARRAY

    @lazy
    def _entry(self) -> Entry:
        entry = self._declaration
        if self.is_record and "byte_size" not in entry.values:
            return entry.unit.dwarf.definition(entry)
        return entry

    @lazy
    def name(self) -> str:
        if name := self._entry.name or self._alias:
            return name
        target = self.target.name if self.target else "void"
        suffixes = {Kind.POINTER: " *", Kind.ARRAY: "[]", Kind.DESCRIPTOR: "(:)"}
        return target + suffixes[self.kind] if self.kind in suffixes else ANONYMOUS

    @lazy
    def target(self) -> Type | None:
        """What a pointer points at, or an array's elements."""
        return type_of(self._entry)

    @lazy
    def element(self) -> Type:
        """Of an array, however many dimensions it has. Any other type is its own element."""
        return self.target.element if self.is_array and self.target else self

    @lazy
    def size(self) -> int:
        """0 if it is not known before the program runs."""
        if self.is_array and self.target:
            dimensions = map(_extent, self._entry.children("subrange_type"))
            return self.target.size * math.prod(dimensions)
        default = ADDRESS_SIZE if self.kind in (Kind.POINTER, Kind.DESCRIPTOR) else 0
        return max(self._entry.number("byte_size") or default, 0)

    @lazy
    def row(self) -> int:
        """The bytes in the fastest dimension of an array that has several, or else 0."""
        if not self.is_array or not self.target:
            return 0
        if self.target.is_array:
            return self.target.row or self.target.size
        extents = list(map(_extent, self._entry.children("subrange_type")))
        fastest = 0 if self._entry.unit.language.startswith("Fortran") else -1
        return extents[fastest] * self.target.size if len(extents) > 1 else 0

    @lazy
    def is_library(self) -> bool:
        """Whether its members are an implementation's, which the programmer never spells."""
        entry = self._entry
        if not (qualifiers := entry.qualifiers):
            return entry.name.startswith(("_IO_", *RUST_FAT_POINTERS))
        return qualifiers[0] in LIBRARY_NAMESPACES or is_library_source(
            position_of(entry, "decl").file
        )

    @lazy
    def is_polymorphic(self) -> bool:
        return any(
            type.is_polymorphic if entry.tag == "inheritance" else entry.name.startswith("_vptr")
            for entry, type in self._member_entries
        )

    @lazy
    def members(self) -> list[Member]:
        return [
            Member(self._member_name(entry), *_span(entry, type), type)
            for entry, type in self._member_entries
        ]

    @lazy
    def visible_members(self) -> list[Member]:
        """With those of base classes and anonymous members in their place. By offset."""
        members = []
        for member in () if OPAQUE_LOCK.fullmatch(self.name) else self.members:
            if not member.name and member.type.is_record:
                inner = member.type.visible_members
                members += [each._replace(offset=member.offset + each.offset) for each in inner]
            elif member.size or member.type.is_array:
                members.append(member)
        return sorted(members, key=attrgetter("offset"))

    @lazy
    def reaches(self) -> list[float]:
        return reaches_of(self.visible_members)

    @lazy
    def stride(self) -> int:
        """Between elements. 0 for a struct that ends in a flexible array, and so stands alone."""
        is_flexible = any(last.type.is_array and not last.size for last in self.members[-1:])
        return 0 if is_flexible else self.size

    @lazy
    def _member_entries(self) -> list[tuple[Entry, Type]]:
        entries = self._entry.children("member", "inheritance")
        for part in self._entry.children("variant_part"):  # a Rust enum is taken as a union
            entries += [
                e for variant in part.children("variant") for e in variant.children("member")
            ]
        return [
            (entry, type)
            for entry in entries
            if "declaration" not in entry.values and not _is_virtual_base(entry)
            if (type := type_of(entry))
        ]

    def _member_name(self, entry: Entry) -> str:
        name = entry.name
        if "artificial" in entry.values or (self.is_library and name not in PUBLIC_MEMBERS):
            return ""
        if name == "_data" and self.name.startswith("__class_"):  # gfortran's polymorphic wrapper
            return ""
        return name.removeprefix("__") if entry.unit.language == "Rust" else name

    @lazy
    def pointers(self) -> list[Pointer]:
        return list(islice(self._find_pointers(), MOST_POINTERS))

    def _find_pointers(self) -> Iterator[Pointer]:
        if self.kind == Kind.POINTER:
            is_reference = self._entry.tag != "pointer_type" or self._entry.name.startswith("&")
            yield Pointer(0, (), self.target, is_reference=is_reference)
        elif self.kind == Kind.DESCRIPTOR:
            yield Pointer(0, (), self.target, is_sequence=True)
        elif self.is_array and (stride := self.element.size) and self.element.pointers:
            for start in range(0, min(self.size, MOST_ELEMENTS * stride), stride):
                yield from _inside(self.element.pointers, start, ELEMENT)
        elif self.is_record:
            yield from self._member_pointers()

    def _member_pointers(self) -> Iterator[Pointer]:
        # A Vec's pointer is to bytes. The type of its elements is only a template parameter.
        is_vec = self.is_library and self.name.startswith(RUST_SEQUENCES)
        parameters = self._entry.children("template_type_param") if is_vec else []
        for (entry, type), member in zip(self._member_entries, self.members, strict=True):
            if not type.pointers or (self.is_library and entry.name in PAST_THE_END_MEMBERS):
                continue
            for pointer in _inside(type.pointers, member.offset, member.name):
                if parameters:
                    pointer = pointer._replace(target=type_of(parameters[0]), is_sequence=True)
                elif self.is_library and entry.name in FIRST_ELEMENT_MEMBERS:
                    is_reference = self.name.startswith("&")
                    pointer = pointer._replace(is_sequence=True, is_reference=is_reference)
                yield pointer


@cache
def _shared(steps: tuple[str, ...]) -> tuple[str, ...]:
    """Every element of an array has the same."""
    return steps


def _inside(pointers: list[Pointer], start: int, step: str) -> Iterator[Pointer]:
    for pointer in pointers:
        steps = (step, *pointer.steps) if step else pointer.steps
        yield Pointer(start + pointer.offset, _shared(steps), *pointer[2:])


def _extent(dimension: Entry) -> int:
    if (count := dimension.number("count")) is not None:
        return max(count, 0)
    upper, lower = dimension.number("upper_bound"), dimension.number("lower_bound")
    if lower is None:
        if "lower_bound" in dimension.values:
            return 0
        lower = int(dimension.unit.language.startswith("Fortran"))
    # gcc writes the upper bound of a zero-length array as an unsigned -1.
    return 0 if upper is None or upper >= 2**63 else max(upper - lower + 1, 0)


def _is_virtual_base(entry: Entry) -> bool:
    return entry.tag == "inheritance" and "virtuality" in entry.values


def _span(member: Entry, type: Type) -> tuple[int, int]:
    """The offset and size of a member, in whole bytes."""
    if (first_bit := member.number("data_bit_offset")) is not None:
        end_bit = first_bit + (member.number("bit_size") or 8 * type.size)
        return first_bit // 8, (end_bit + 7) // 8 - first_bit // 8
    location = member.values.get("data_member_location", 0)
    if isinstance(location, bytes):  # DWARF 2 has only DW_OP_plus_uconst for this
        location = parse(location)[0].operands[0]
    return int(location), type.size
