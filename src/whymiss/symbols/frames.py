"""Where a function's variables lie in its frame."""

from collections.abc import Iterator
from typing import NamedTuple

from whymiss.symbols.dwarf.expressions import parse
from whymiss.symbols.dwarf.ranges import locations
from whymiss.symbols.variables import Scope, Variable, variable
from whymiss.symbols.x86.prologue import Place, Prologue

LARGEST_SPILL = 16  # bytes; what is this small and moves about shares its slot with other values
MOST_SHARERS = 3  # in the name of a slot


class Slot(NamedTuple):
    start: int
    size: int
    variables: list[Variable]  # those with disjoint lifetimes may share it; the largest is first

    @property
    def name(self) -> str:
        names = list(dict.fromkeys(variable.name for variable in self.variables))
        return " or ".join(names[:MOST_SHARERS] + ["others"] * (len(names) > MOST_SHARERS))


def frame_slots(function: Scope, prologue: Prologue) -> tuple[list[Slot], bool]:
    """The slots, and whether their starts count from the realigned stack instead of the CFA."""
    base = _frame_base(function, prologue)
    placed = [
        (place, local)
        for local in _own_variables(function)
        if local.type.size and (place := _place(local, base, prologue))
    ]
    aligned = any(place.aligned for place, _ in placed)
    placed.sort(key=lambda pair: (pair[0].offset, -pair[1].type.size))
    slots: list[Slot] = []
    for place, local in placed:
        if place.aligned != aligned:
            continue
        slot = Slot(place.offset, local.type.size, [local])
        if slots and slot.start < slots[-1].start + slots[-1].size:
            start, size, sharers = slots.pop()
            slot = Slot(start, max(size, slot.start + slot.size - start), [*sharers, local])
        slots.append(slot)
    return slots, aligned


def _own_variables(scope: Scope, is_library: bool = False) -> Iterator[Variable]:
    """With those of inlined functions, but not their parameters, which are the caller's data."""
    if scope.is_function:
        is_library = scope.is_library
    if not is_library:
        parameters = () if scope.entry.tag == "inlined_subroutine" else ("formal_parameter",)
        for entry in scope.entry.children("variable", *parameters):
            if "location" in entry.values and (found := variable(entry)):
                yield found
    for inner in scope.inner:
        yield from _own_variables(inner, is_library)


def _frame_base(function: Scope, prologue: Prologue) -> Place | None:
    """gcc counts from the CFA; LLVM from the frame pointer or, without one, the stack pointer."""
    match [parse(expression) for _, _, expression in locations(function.entry, "frame_base")]:
        case [[("call_frame_cfa", ())]]:
            return Place(0)
        case [[("reg", (register,))]]:
            return prologue.registers.get(register)
    return None


def _place(variable: Variable, base: Place | None, prologue: Prologue) -> Place | None:
    moves = not isinstance(variable.entry.values.get("location"), bytes)
    if moves and variable.type.size <= LARGEST_SPILL:
        return None
    places = set()
    for _, _, expression in variable.locations:
        match parse(expression):
            case [("fbreg", (offset,))] if base:
                places.add(base.moved(offset))
            case [("breg", (register, offset))] if register in prologue.registers:
                places.add(prologue.registers[register].moved(offset))
    return places.pop() if len(places) == 1 else None
