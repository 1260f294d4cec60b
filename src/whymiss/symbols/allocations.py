"""Finds, in the call stack of an allocation, the call that the programmer would point at."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import dropwhile
from typing import TYPE_CHECKING, NamedTuple

from whymiss.symbols.demangle import demangle
from whymiss.symbols.descriptions import Location
from whymiss.symbols.elf import SymbolKind, plainest
from whymiss.symbols.libraries import is_library_function
from whymiss.symbols.module import Module

if TYPE_CHECKING:
    from whymiss.symbols.pointers import Reference

Call = tuple[Module, int]


class Allocation(NamedTuple):
    call: Call
    where: Location
    assigned: Reference | None = None  # what the block is assigned to, by the debug info
    symbol: str | None = None  # without debug info: the global that it is stored in


def find_allocation(calls: Iterable[Call]) -> Allocation | None:
    """Goes outwards past wrappers. `calls` are innermost first. None if all are in libraries."""
    found: Allocation | None = None
    is_result = True  # every function so far has returned the block
    for call in calls:
        module, address = call
        if _is_library(module, address):
            continue
        if is_result or not found:
            found = Allocation(call, module.locate(address), found.assigned if found else None)
        if module.frames_at(address):
            is_wrapper = returned = False
            with module.reading():
                found, is_wrapper, returned = _improve(found, call, is_result)
        else:
            returned, symbol = _fate(module, address) if is_result else (False, None)
            found, is_wrapper = found._replace(symbol=symbol), returned and not symbol
        if not is_wrapper:
            break
        is_result = returned
    return found


def _improve(found: Allocation, call: Call, is_result: bool) -> tuple[Allocation, bool, bool]:
    """Asks each function that is inlined at a call.

    Also says whether their caller may know better, and whether the block is returned to it.
    """
    from whymiss.symbols.assignments import is_handed_out, returns_pointers, traced, written

    module, address = call
    frames = [frame for frame in module.frames_at(address) if not frame.is_library]
    by_code, returned = traced(module, address) if is_result else (None, False)
    if by_code and not by_code.function:  # a global
        return found._replace(assigned=by_code), False, returned
    if by_code:
        frames = list(dropwhile(lambda frame: frame.function is not by_code.function, frames))
    for index, frame in enumerate(frames):
        assigned = by_code if by_code and not index else written(module, frame, found.assigned)
        if assigned:
            where = module.location(frame.function.name, *frame.position[:2])
            found = Allocation(call, where, assigned)
        if not (is_handed_out(assigned) if assigned else returns_pointers(frame.function)):
            return found, returned and returns_pointers(frames[-1].function), returned
    return found, True, returned


@cache
def _is_library(module: Module, address: int) -> bool:
    is_entry = module.elf.function_at(address) == module.elf.entry
    if module.is_runtime or is_entry or module.library_at(address):
        return True
    with module.reading():
        if frames := module.frames_at(address):
            return all(frame.is_library for frame in frames)
    return is_library_function(module.locate(address).function)


@cache
def _fate(module: Module, call: int) -> tuple[bool, str | None]:
    """Whether a call's result is returned in turn, and the global that it is stored in."""
    from whymiss.symbols.x86.pointer_flow import BLOCK, PointerFlow

    flow = PointerFlow(module.elf, call)
    for _ in flow.steps():
        pass
    for address in (address for address, value in flow.memory.items() if value == BLOCK):
        symbols = module.symbol_file.symbols_spanning(SymbolKind.OBJECT, address)
        if pointers := [symbol.name for symbol in symbols if symbol.size == 8]:
            return flow.returned, demangle(plainest(pointers))
    return flow.returned, None
