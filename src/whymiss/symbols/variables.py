"""Variables, and the scopes that hold them."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from whymiss.symbols.datatypes import Type, type_of
from whymiss.symbols.demangle import demangle
from whymiss.symbols.dwarf.entries import Entry
from whymiss.symbols.dwarf.forms import RECORD_TAGS
from whymiss.symbols.dwarf.lines import Position, position_of
from whymiss.symbols.dwarf.ranges import RangeMap, code_ranges, locations
from whymiss.symbols.lazy import lazy
from whymiss.symbols.libraries import is_library_source

FUNCTION_TAGS = ("subprogram", "inlined_subroutine")
INNER_SCOPE_TAGS = ("lexical_block", "inlined_subroutine")


class Variable:
    def __init__(self, entry: Entry, type: Type) -> None:
        self.entry = entry
        self.type = type
        self.language = entry.unit.language
        self.is_parameter = entry.tag == "formal_parameter"

    @lazy
    def name(self) -> str:
        # In Rust they are the crate, modules and functions.
        qualifiers = () if self.language == "Rust" else self.entry.qualifiers
        return "::".join((*qualifiers, self.entry.name))

    @lazy
    def declared(self) -> Position:
        return position_of(self.entry, "decl")

    @lazy
    def locations(self) -> list[tuple[int, int, bytes]]:
        return locations(self.entry, "location")

    def location_at(self, address: int) -> bytes | None:
        for start, end, where in self.locations:
            if start <= address < end:
                return where
        return None

    @property
    def function(self) -> str:
        """The function that it is declared in, if any."""
        parent = self.entry.parent
        while parent and parent.tag not in FUNCTION_TAGS:
            parent = parent.parent
        return function_name(parent) if parent else ""


def is_named(entry: Entry) -> bool:
    """False for a variable that a compiler made up, such as __for_range or .omp_data_i."""
    name = entry.name
    return not name.startswith("__") and name.replace("$", "_").isidentifier()


@cache
def variable(entry: Entry) -> Variable | None:
    type = type_of(entry) if is_named(entry) else None
    return Variable(entry, type) if type else None


@cache
def function_name(entry: Entry) -> str:
    if entry.unit.language == "Rust" and (symbol := entry.text("linkage_name")):
        return demangle(symbol)  # the entries know an impl only by its number
    name = "::".join((*entry.qualifiers, demangle(entry.name or entry.text("linkage_name"))))
    # The members of a lambda or a local class go by the function that they are in.
    owner = entry.declaration.parent
    if owner and owner.tag in RECORD_TAGS:
        while owner and owner.tag != "subprogram":
            owner = owner.parent
        if owner:
            return f"{function_name(owner)}::{name}"
    return name


@cache
def _is_from_library(declaration: Entry) -> bool:
    return is_library_source(position_of(declaration, "decl").file)


class Scope:
    """A function, an inlined copy of one, or a block."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.is_function = entry.tag in FUNCTION_TAGS

    @lazy
    def name(self) -> str:
        return function_name(self.entry)

    @property
    def is_main(self) -> bool:
        return self.entry.name == "main" or bool(self.entry.number("main_subprogram"))

    @lazy
    def variables(self) -> list[Variable]:
        entries = self.entry.children("variable", "formal_parameter")
        return [found for entry in entries if (found := variable(entry))]

    @lazy
    def declarations(self) -> dict[tuple[str, int], list[Variable]]:
        """The variables of this scope and of its blocks, by file and line."""
        found: dict[tuple[str, int], list[Variable]] = {}
        scopes = [self]
        for scope in scopes:
            scopes += [block for block in scope.inner if not block.is_function]
            for variable in scope.variables:
                if not variable.is_parameter:
                    found.setdefault(variable.declared[:2], []).append(variable)
        return found

    @lazy
    def inner(self) -> list[Scope]:
        return list(map(Scope, self.entry.children(*INNER_SCOPE_TAGS)))

    @lazy
    def ranges(self) -> list[tuple[int, int]]:
        return code_ranges(self.entry) or [r for scope in self.inner for r in scope.ranges]

    @lazy
    def _inner_by_address(self) -> RangeMap[Scope]:
        return RangeMap((start, end, scope) for scope in self.inner for start, end in scope.ranges)

    @lazy
    def called_from(self) -> Position:
        return position_of(self.entry, "call")

    @lazy
    def is_library(self) -> bool:
        return _is_from_library(self.entry.holder("decl_file") or self.entry)

    def nest(self, address: int) -> list[Scope]:
        """This scope and those within it that hold an address, outermost first."""
        scopes = [self]
        for scope in scopes:
            if scope.inner and (inner := scope._inner_by_address.get(address)):
                scopes.append(inner)
        return scopes


class SourceFrame(NamedTuple):
    """A function at one point of its run. Inlining puts several in one frame of the stack."""

    scopes: list[Scope]  # the function, then its blocks
    position: Position

    @property
    def function(self) -> Scope:
        return self.scopes[0]

    @property
    def is_library(self) -> bool:
        return self.function.is_library

    @property
    def declared_here(self) -> list[Variable]:
        """On the current line. In Rust, their scope begins only after it."""
        return self.function.declarations.get(self.position[:2], [])

    @property
    def variables(self) -> list[Variable]:
        """Innermost first, and none that is declared further down: it holds rubbish so far."""
        file, line, _ = self.position
        return [
            variable
            for scope in reversed(self.scopes)
            for variable in scope.variables
            if not (variable.declared.file == file and variable.declared.line > line > 0)
        ]
