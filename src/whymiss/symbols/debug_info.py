"""The debug info of one file, looked up by address."""

import os
from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import NamedTuple

from elftools.dwarf.dwarf_expr import DW_OP_name2opcode

from whymiss.symbols.debug_files import section, supplement
from whymiss.symbols.dwarf.entries import Entry
from whymiss.symbols.dwarf.expressions import parse
from whymiss.symbols.dwarf.lines import NOWHERE, Position, line_table
from whymiss.symbols.dwarf.ranges import RangeMap, code_ranges, is_discarded
from whymiss.symbols.dwarf.units import Dwarf, Unit
from whymiss.symbols.elf import Elf
from whymiss.symbols.libraries import is_library_source
from whymiss.symbols.variables import Scope, SourceFrame, Variable, is_named, variable

TLS_OPERATIONS = ("form_tls_address", "GNU_push_tls_address")
# How the location of a static or a thread-local starts. That of a local is not worth parsing.
STATIC_OPENINGS = tuple(
    bytes([DW_OP_name2opcode[f"DW_OP_{name}"]])
    for name in ("addr", "addrx", "const4u", "const8u", "constu", "constx")
)


class Statics(NamedTuple):
    """A large program has very many, so each becomes a Variable only when it is needed."""

    by_address: dict[int, Entry]
    thread_locals: dict[int, Entry]  # by offset in the segment


class DebugInfo:
    def __init__(self, elf: Elf) -> None:
        shared = supplement(elf)
        dwarf = Dwarf(partial(section, elf), Dwarf(partial(section, shared)) if shared else None)
        self._units = [unit for unit in dwarf.units if unit.kind in ("compile", "skeleton")]
        # Every Rust program has its standard library's debug info, whether built with -g or not.
        self._own_units = [unit for unit in self._units if _is_own(unit)]
        self._functions = cache(_read_functions)
        self._scope = cache(Scope)

    @property
    def describes_own_code(self) -> bool:
        return bool(self._own_units)

    @cached_property
    def _units_by_address(self) -> RangeMap[Unit]:
        return RangeMap((*code, unit) for unit in self._units for code in code_ranges(unit.root))

    def function_at(self, address: int) -> Scope | None:
        unit = self._units_by_address.get(address)
        return self._function_in(unit, address) if unit else None

    def _function_in(self, unit: Unit, address: int) -> Scope | None:
        offset = self._functions(unit).get(address)
        return self._scope(unit.tree.entry_at(offset)) if offset else None

    def _function_and_position(self, address: int) -> tuple[Scope | None, Position]:
        if not (unit := self._units_by_address.get(address)):
            return None, NOWHERE
        table = line_table(unit)
        return self._function_in(unit, address), table.position(address) if table else NOWHERE

    def frames_at(self, address: int) -> list[SourceFrame]:
        """Innermost first."""
        function, position = self._function_and_position(address)
        groups: list[list[Scope]] = []
        for scope in function.nest(address) if function else ():
            if scope.is_function:
                groups.append([])
            groups[-1].append(scope)
        frames = []
        for scopes in reversed(groups):
            frames.append(SourceFrame(scopes, position))
            position = scopes[0].called_from
        return frames

    def fortran_modules_at(self, address: int) -> dict[str, str]:
        """By the name of each procedure there that is in one."""
        unit = self._units_by_address.get(address)
        if not unit or not unit.language.startswith("Fortran"):
            return {}
        procedures = (frame.function for frame in self.frames_at(address))
        return {each.name: module for each in procedures if (module := _module_of(each.entry))}

    def own_line_at(self, address: int) -> tuple[Scope | None, Position]:
        """The innermost function there that is not a library's, or else the outermost."""
        outermost, position = self._function_and_position(address)
        for scope in reversed(outermost.nest(address)[1:]) if outermost else ():
            if scope.is_function:
                if position.line and not scope.is_library:
                    return scope, position
                position = scope.called_from
        return outermost, position if position.line else NOWHERE  # line 0 has no true file

    @cached_property
    def statics(self) -> Statics:
        statics = Statics({}, {})
        for unit in self._own_units:
            for offset in unit.tree.find(_stays_in_place):
                _add_static(statics, unit.tree.glimpse(offset))
        return statics

    def static_at(self, address: int, is_thread_local: bool = False) -> Variable | None:
        entry = self.statics[is_thread_local].get(address)
        return variable(entry) if entry else None

    @cached_property
    def common_members(self) -> dict[int, Variable]:
        """Of Fortran COMMON blocks, by address. Each has one symbol for all its members."""
        statics = Statics({}, {})
        for unit in self._own_units:
            if unit.language.startswith("Fortran"):
                for offset in unit.tree.find(lambda tag, _: tag == "common_block"):
                    for entry in unit.tree.entry_at(offset).children("variable"):
                        _add_static(statics, entry)
        members = {address: variable(entry) for address, entry in statics.by_address.items()}
        return {address: member for address, member in members.items() if member}


def _read_functions(unit: Unit) -> RangeMap[int]:
    """The offsets of their entries."""
    tree = unit.tree
    return RangeMap(
        [(*code, at) for at in tree.find(_is_code) for code in code_ranges(tree.glimpse(at))]
    )


def _module_of(procedure: Entry) -> str | None:
    """An internal procedure or an OpenMP region is in the module of its host."""
    host = procedure.declaration.parent
    while host and host.tag != "module":
        host = host.parent
    return host.name if host else None


def _is_code(tag: str, forms: Mapping[str, str]) -> bool:
    return tag == "subprogram" and ("high_pc" in forms or "ranges" in forms)


def _stays_in_place(tag: str, forms: Mapping[str, str]) -> bool:
    """A variable with one location, not a list of them."""
    return tag == "variable" and forms.get("location", "").startswith(("exprloc", "block"))


def _is_own(unit: Unit) -> bool:
    return not is_library_source(os.path.join(unit.root.text("comp_dir"), unit.root.name))


def _add_static(statics: Statics, entry: Entry) -> None:
    location = entry.values.get("location")
    if not isinstance(location, bytes) or not location.startswith(STATIC_OPENINGS):
        return
    table = statics.by_address
    match parse(location):
        case [("addr", (address,))]:
            pass
        case [("addrx", (index,)), *rest] if all(name == "plus_uconst" for name, _ in rest):
            address = entry.unit.address(index) + sum(operands[0] for _, operands in rest)
        case [("addr", (address,)), ("plus_uconst", (offset,))]:
            address += offset
        case [(_, (address,)), (operation, ())] if operation in TLS_OPERATIONS:
            table = statics.thread_locals
        case _:
            return
    is_placed = table is statics.thread_locals or not is_discarded(address)
    if is_placed and address not in table and is_named(entry):
        table[address] = entry.unit.tree.entry_at(entry.offset)
