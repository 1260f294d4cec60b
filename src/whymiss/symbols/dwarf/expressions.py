"""Location expressions (DWARF 5, sections 2.5 and 2.6), as far as they can lead to a pointer."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.dwarf_expr import DW_OP_name2opcode, DWARFExprParser
from elftools.dwarf.structs import DWARFStructs

from whymiss.symbols.dwarf.cursor import Cursor
from whymiss.symbols.dwarf.units import Unit
from whymiss.symbols.x86.registers import WORD_MASK

STRUCTS = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
PARSER = DWARFExprParser(STRUCTS)
NUMBERED = ("lit", "reg", "breg")  # DW_OP_breg7 is taken as breg with a first operand of 7
CONSTANTS = {"lit", "constu", "consts", *(f"const{n}{sign}" for n in "1248" for sign in "us")}
BINARY: dict[str, Callable[[int, int], int]] = {
    "plus": operator.add,
    "minus": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "shl": lambda value, count: value << min(count, 64),
    "shr": operator.rshift,
}


class Operation(NamedTuple):
    name: str
    operands: tuple[int, ...]


class Piece(NamedTuple):
    """Part of a variable: in memory, or a value such as a register's, or neither if it is lost."""

    size: int | None  # None if it is the whole
    address: int | None = None
    value: int | None = None


@dataclass(slots=True)
class Context:
    """What an expression may refer to. None stands for unknown."""

    word: Callable[[int], int | None]  # reads memory
    registers: Mapping[int, int]  # by DWARF number
    bias: int = 0
    cfa: int | None = None
    frame_base: int | None = None


@lru_cache(maxsize=1 << 14)
def parse(expression: bytes) -> tuple[Operation, ...]:
    """The operations; none if pyelftools cannot read them all, as with some vendors' own."""
    # Every global has one of these, and pyelftools takes ten times as long over it.
    if len(expression) == 9 and expression[0] == DW_OP_name2opcode["DW_OP_addr"]:
        return (Operation("addr", (Cursor(expression, 1).fixed(8),)),)
    try:
        parsed = PARSER.parse_expr(expression)
    except (KeyError, DWARFError, ELFError):
        return ()
    operations = []
    for operation in parsed:
        name = operation.op_name.removeprefix("DW_OP_")
        operands = [operand for operand in operation.args if isinstance(operand, int)]
        stem = name.rstrip("0123456789")
        if stem in NUMBERED:
            name, operands = stem, [int(name[len(stem) :]), *operands]
        elif name in ("regx", "bregx"):
            name = name[:-1]
        operations.append(Operation(name, tuple(operands)))
    return tuple(operations)


def evaluate(expression: bytes, context: Context, unit: Unit | None = None) -> list[Piece]:
    pieces, start, operations = [], 0, parse(expression)
    for index, (name, operands) in enumerate(operations):
        if name in ("piece", "bit_piece"):
            size = operands[0] if name == "piece" else operands[0] // 8
            pieces.append(_piece(size, operations[start:index], context, unit))
            start = index + 1
    return pieces or [_piece(None, operations, context, unit)]


def _piece(
    size: int | None, operations: tuple[Operation, ...], context: Context, unit: Unit | None
) -> Piece:
    match operations:
        case [("reg", (register,))]:
            return Piece(size, value=context.registers.get(register))
        case [*computation, ("stack_value", ())]:
            return Piece(size, value=_compute(tuple(computation), context, unit))
    return Piece(size, address=_compute(operations, context, unit))


def _compute(operations: tuple[Operation, ...], context: Context, unit: Unit | None) -> int | None:
    stack: list[int] = []
    for name, operands in operations:
        addend = 0
        value: int | None = None
        if name == "breg":
            value, addend = context.registers.get(operands[0]), operands[1]
        elif name == "fbreg":
            value, addend = context.frame_base, operands[0]
        elif name == "call_frame_cfa":
            value = context.cfa
        elif name in CONSTANTS:
            value = operands[0]
        elif name == "addr":
            value, addend = operands[0], context.bias
        elif name == "addrx" and unit:
            value, addend = unit.address(operands[0]), context.bias
        elif name == "deref" and stack:
            value = context.word(stack.pop())
        elif name == "plus_uconst" and stack:
            value, addend = stack.pop(), operands[0]
        elif name in BINARY and len(stack) >= 2:
            right = stack.pop()
            value = BINARY[name](stack.pop(), right)
        if value is None:
            return None
        stack.append((value + addend) & WORD_MASK)
    return stack[-1] if stack else None
