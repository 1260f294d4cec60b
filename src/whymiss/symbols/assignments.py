"""What the code at a call does with the block that the call allocates. Needs no running program."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

from whymiss.symbols import source_text
from whymiss.symbols.datatypes import Kind, Pointer, Type, type_of
from whymiss.symbols.debug_info import DebugInfo
from whymiss.symbols.dwarf.entries import Entry
from whymiss.symbols.dwarf.expressions import Context, Piece, evaluate
from whymiss.symbols.module import Module
from whymiss.symbols.paths import ELEMENT, THROUGH, members
from whymiss.symbols.pointers import (
    Block,
    PointerWalk,
    Reference,
    Root,
    can_reach_heap,
    enter_frame,
)
from whymiss.symbols.variables import Scope, SourceFrame, Variable
from whymiss.symbols.variables import variable as variable_of
from whymiss.symbols.x86.pointer_flow import BLOCK, REALIGNED, PointerFlow, in_block

BUDGET = 4096  # pointers read in one step
DETOURS = 3


@cache
def traced(module: Module, call: int) -> tuple[Reference | None, bool]:
    """The variable that the call's result ends up in, by the machine code, and if it is returned.

    The outermost function's is best, since those inlined into it are the wrappers.
    """
    frames = [frame for frame in module.frames_at(call) if not frame.is_library]
    if not frames or not module.debug_info:
        return None, False
    flow = PointerFlow(module.elf, call)
    depths = {frame.function: depth for depth, frame in enumerate(reversed(frames))}
    best, best_rank = None, (len(depths), False, False)
    for address, reference in _trace(module, module.debug_info, call, flow, frames):
        function = reference.function
        if not function or reference.is_member:
            # A store counts for the function that made it.
            inner = (f.function for f in module.frames_at(address) if f.function in depths)
            function = next(inner, frames[-1].function)
        rank = depths[function], reference.skew > 0, reference.is_borrowed
        if reference.skew >= REALIGNED - BLOCK:
            reference = reference._replace(element=None, skew=0)
        if rank < best_rank:
            best, best_rank = reference, rank
    return best, flow.returned


def _trace(
    module: Module, info: DebugInfo, call: int, flow: PointerFlow, frames: list[SourceFrame]
) -> Iterator[tuple[int, Reference]]:
    """Each way to the block as it comes about, with the instruction that brought it about."""
    watched = {
        variable: frame.function
        for frame in frames
        for variable in frame.declared_here + frame.variables
        if can_reach_heap(variable)
    }
    function = info.function_at(call)
    last_seen: dict[Variable, list[Piece]] = {}
    stores, previous = 0, call
    for address in flow.steps():
        roots, context = [], None
        for variable, owner in watched.items():
            if where := variable.location_at(address):
                if not context:
                    context = Context(flow.memory.get, flow.registers)
                    enter_frame(module, function, address, context)
                pieces = evaluate(where, context, variable.entry.unit)
                if flow.stores > stores or last_seen.get(variable) != pieces:
                    roots.append(Root(variable, pieces, owner))
                last_seen[variable] = pieces
        if flow.stores > stores:
            roots += _statics_touched(info, flow)
        if roots:
            walk = PointerWalk(flow.memory.get, _the_block, BUDGET, DETOURS)
            yield from ((previous, reference) for _, reference in walk.references(roots))
        stores, previous = flow.stores, address


def _the_block(address: int) -> Block | None:
    return Block(BLOCK, 0, 0) if in_block(address) else None


def _statics_touched(info: DebugInfo, flow: PointerFlow) -> list[Root]:
    starts = _static_starts(info)
    indices = {bisect_right(starts, address) - 1 for address in flow.memory if address < BLOCK}
    touched = [(info.static_at(starts[index]), starts[index]) for index in sorted(indices - {-1})]
    return [Root(static, [Piece(None, start)]) for static, start in touched if static]


@cache
def _static_starts(info: DebugInfo) -> list[int]:
    return sorted(info.statics.by_address)


def is_handed_out(reference: Reference) -> bool:
    """Whether the root goes back to the caller, who will have a name of its own for it."""
    if not reference.function:
        return False
    return reference.root.is_parameter or _may_return(reference.function, reference.root.type)


def returns_pointers(function: Scope) -> bool:
    result = type_of(function.entry)
    return bool(result and result.pointers)


def _may_return(function: Scope, type: Type) -> bool:
    result = type_of(function.entry)
    if not result:
        return False
    if result.kind == type.kind == Kind.POINTER and not (result.target and type.target):
        return True
    return result.name == type.name


def written(module: Module, frame: SourceFrame, inner: Reference | None) -> Reference | None:
    """What the call's line declares or assigns to. `inner` is the callee's name for the block."""
    wanted = members(inner.steps)[1:] if inner else ()
    for variable, steps in _candidates(module, frame):
        type = _type_at(variable.type, steps[1:])
        found = (
            next((way for way in _ways(type) if members(way[0]) == wanted), None) if type else None
        )
        if found:
            tail, pointer = found
            is_local = variable in frame.declared_here + frame.variables
            return Reference(
                variable,
                frame.function if is_local else None,
                steps + tail,
                pointer.element(),
                inner.skew if inner else 0,
                variable.is_parameter or _referent(variable.type) is not variable.type,
            )
    return None


def _candidates(module: Module, frame: SourceFrame) -> Iterator[tuple[Variable, tuple[str, ...]]]:
    column, variables = frame.position.column, frame.variables
    declared = [v for v in frame.declared_here if v.declared.column <= column or not column]
    # LLVM gives declarations no column, so several on one line cannot be told apart.
    if len(declared) == 1 or all(variable.declared.column for variable in declared):
        for variable in sorted(declared, key=lambda v: v.declared.column)[-1:]:
            yield variable, (variable.name,)
    # The file may have been edited since the build, so only names that are in scope count.
    for steps in source_text.targets(frame.position):
        if frame.function.entry.unit.language.startswith("Fortran"):
            steps = tuple(step.lower() for step in steps)
        if local := next((v for v in variables if v.name == steps[0]), None):
            yield local, steps
            continue
        if this := next((v for v in variables if v.name == "this"), None):
            yield this, ("this", THROUGH, *steps)
        entry = module.debug_info and _statics_by_name(module.debug_info).get(steps[0])
        if entry and (static := variable_of(entry)):
            yield static, (static.name, *steps[1:])


@cache
def _statics_by_name(info: DebugInfo) -> dict[str, Entry]:
    return {entry.name: entry for table in info.statics for entry in table.values()}


def _type_at(type: Type | None, steps: tuple[str, ...]) -> Type | None:
    for step in steps:
        type = _referent(type)
        if not type:
            return None
        if step not in (ELEMENT, THROUGH):
            type = _member_type(type, step)
        elif type.is_array:
            type = type.target
        else:
            type = next((pointer.target for pointer in type.pointers if not pointer.steps), None)
    return _referent(type)


def _referent(type: Type | None) -> Type | None:
    if type and type.kind == Kind.POINTER and type.pointers[0].is_reference:
        return type.target
    return type


def _member_type(type: Type, name: str) -> Type | None:
    for member in type.members:
        if member.name == name:
            return member.type
        if not member.name and (inherited := _member_type(member.type, name)):
            return inherited
    return None


def _ways(type: Type) -> Iterator[tuple[tuple[str, ...], Pointer]]:
    """The pointers in a value, and those in the struct that it points at."""
    if type.is_array and not type.size:  # an automatic array
        yield (), Pointer(0, (), type.element)
    if type.is_record and not type.size and type.is_library:  # clang's std::string
        yield (), Pointer(0, (), None)
    for pointer in type.pointers:
        yield pointer.steps, pointer
    for pointer in type.pointers:
        if pointer.target and not pointer.steps:
            step = ELEMENT if pointer.is_sequence else THROUGH
            yield from (((step, *p.steps), p) for p in pointer.target.pointers)
