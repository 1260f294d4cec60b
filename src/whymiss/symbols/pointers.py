"""Follows typed pointers from variables to the blocks that they lead to."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from whymiss.symbols.datatypes import Pointer, Type
from whymiss.symbols.dwarf.expressions import Context, Piece, evaluate
from whymiss.symbols.dwarf.ranges import locations
from whymiss.symbols.dwarf.unwind import canonical_frame_address
from whymiss.symbols.module import Module
from whymiss.symbols.paths import ELEMENT, THROUGH, members, spell
from whymiss.symbols.variables import Scope, Variable

MOST_BLOCKS = 8  # that are looked into, of one object
MOST_ELEMENTS = 8  # that are looked into, of one block
LONGEST_PATH = 12


class Block(NamedTuple):
    start: int
    size: int
    object: int


class Root(NamedTuple):
    variable: Variable
    pieces: list[Piece]
    function: Scope | None = None  # None for a global


class Reference(NamedTuple):
    """A way to reach a block, and so a possible name for it."""

    root: Variable
    function: Scope | None  # whose variable the root is
    steps: tuple[str, ...]  # the root's name first
    element: Type | None = None
    skew: int = 0  # how far into the block the pointer is
    is_borrowed: bool = False  # the way starts at a parameter or passes a reference

    @property
    def name(self) -> str:
        return spell(self.steps, self.root.language)

    @property
    def is_member(self) -> bool:
        return len(members(self.steps)) > 1

    @property
    def leaf(self) -> str:
        return members(self.steps)[-1]


def enter_frame(module: Module, function: Scope | None, address: int, context: Context) -> None:
    """Completes a context that has the registers at an address."""
    context.cfa = canonical_frame_address(module.elf, address, context)
    for start, end, expression in locations(function.entry, "frame_base") if function else ():
        if start <= address < end:
            _, in_memory, in_register = evaluate(expression, context)[0]
            context.frame_base = in_memory or in_register


def can_reach_heap(variable: Variable) -> bool:
    """Through a pointer, or by being there, as Fortran's automatic arrays are."""
    return bool(variable.type.pointers) or variable.type.is_array


class _Visit(NamedTuple):
    way: Reference
    type: Type
    pieces: list[Piece]
    detours: int  # how many more pointers may be followed to places outside any block


class PointerWalk:
    """Breadth first, so that short ways come first. It reads at most `budget` pointers."""

    def __init__(
        self,
        word: Callable[[int], int | None],
        block_at: Callable[[int], Block | None],
        budget: int,
        detours: int,
        most_elements: int = MOST_ELEMENTS,
    ) -> None:
        self.budget = budget
        self._most_elements = most_elements
        self._word = word
        self._block_at = block_at
        self._detours = detours
        self._queue: deque[_Visit] = deque()
        self._seen: set[tuple[int, Type, bool]] = set()
        self._entered: Counter[tuple[int, Type, bool]] = Counter()

    def references(self, roots: Iterable[Root]) -> Iterator[tuple[int, Reference]]:
        """Each with the object that it reaches."""
        for variable, pieces, function in roots:
            type, address = variable.type, pieces[0].address
            way = Reference(variable, function, (variable.name,), None, 0, variable.is_parameter)
            self._queue.append(_Visit(way, type, pieces, self._detours))
            if type.is_array and address and (block := self._block_at(address)):
                yield block.object, way._replace(element=type.element, skew=address - block.start)
        while self._queue and self.budget > 0:
            visit = self._queue.popleft()
            self.budget -= len(visit.type.pointers)
            for pointer in visit.type.pointers:
                address = self._read(visit.pieces, pointer.offset)
                if address and (found := self._follow(visit, pointer, address)):
                    yield found

    def _read(self, pieces: list[Piece], offset: int) -> int | None:
        for size, address, value in pieces:
            if size is None or offset < size:
                if address is not None:
                    return self._word(address + offset)
                return None if offset else value
            offset -= size
        return None

    def _follow(
        self, visit: _Visit, pointer: Pointer, address: int
    ) -> tuple[int, Reference] | None:
        block = self._block_at(address)
        if not block and not visit.detours:
            return None
        is_new = self._is_new(address, pointer, visit.way)
        if not block and not is_new:
            return None
        steps = visit.way.steps + pointer.steps
        if pointer.target is visit.type and visit.way.steps[-1] == THROUGH:
            # Every node of a list or tree goes by the name of the whole.
            steps = visit.way.steps[:-1]
        way = Reference(
            visit.way.root,
            visit.way.function,
            steps,
            pointer.element(block.size if block else 0),
            address - block.start if block else 0,
            visit.way.is_borrowed or pointer.is_reference,
        )
        if pointer.target and is_new and len(way.steps) < LONGEST_PATH:
            self._enter(way, pointer.target.element, pointer, address, block, visit.detours)
        return (block.object, way) if block and way.steps != ("this",) else None

    def _is_new(self, address: int, pointer: Pointer, way: Reference) -> bool:
        """Whether a pointer leads to more pointers that have not been queued."""
        if not pointer.target or not (element := pointer.target.element).pointers:
            return False
        is_borrowed = way.is_borrowed or pointer.is_reference
        return bool(element.size) and (address, element, is_borrowed) not in self._seen

    def _enter(
        self,
        way: Reference,
        element: Type,
        pointer: Pointer,
        address: int,
        block: Block | None,
        detours: int,
    ) -> None:
        """Queues what a pointer points at."""
        kind = block.object if block else -1, element, way.is_borrowed
        if block and self._entered[kind] >= MOST_BLOCKS:
            return
        self._seen.add((address, element, way.is_borrowed))
        self._entered[kind] += 1
        count = 1
        if (
            block
            and way.element
            and (pointer.is_sequence or not (way.skew or pointer.is_reference))
        ):
            count = (block.size - way.skew) // element.size
        if pointer.is_sequence or count > 1:
            way = way._replace(steps=(*way.steps, ELEMENT))
        elif not pointer.is_reference:
            way = way._replace(steps=(*way.steps, THROUGH))
        for index in range(min(count, self._most_elements)):
            pieces = [Piece(None, address + index * element.size)]
            self._queue.append(_Visit(way, element, pieces, detours - (not block)))
