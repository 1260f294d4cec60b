"""How an instruction moves through memory, read from the code of its loop.

Samples are too far apart to show a stride. One iteration of the loop is run with symbols for the
values that it starts with: an address moves regularly if it is a sum of those that grow evenly.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from iced_x86 import (
    Instruction,
    MemorySizeExt,
    Mnemonic,
    OpKind,
    Register,
)

from whymiss.symbols.elf import Elf
from whymiss.symbols.x86.control_flow import Block, flow_graph
from whymiss.symbols.x86.decode import full, function_code, instruction_at, signed
from whymiss.symbols.x86.effects import Operation, operations
from whymiss.symbols.x86.recurrences import LONGEST_BODY, recurrences

_MOVES = Mnemonic.MOV, Mnemonic.MOVSXD, Mnemonic.MOVZX, Mnemonic.MOVSX
_SIGNS = {Mnemonic.ADD: 1, Mnemonic.INC: 1, Mnemonic.SUB: -1, Mnemonic.DEC: -1}


class Walk(NamedTuple):
    size: int  # of an access
    stride: int | None = None  # 0 if it is irregular; None if it stays put or cannot be told
    loop: int = 0  # the address of its innermost loop
    is_chase: bool = False  # each iteration's address waits for the load before
    is_written: bool = False  # the loop stores to the same address
    # The accesses that keep step with it, itself included: how far ahead each is, and its size.
    company: tuple[tuple[int, int], ...] = ()


class _Sum(NamedTuple):
    """A constant, plus multiples of symbols: a register's first value, or what a _Sum points to."""

    constant: int = 0
    terms: frozenset[tuple[_Symbol, int]] = frozenset()

    def plus(self, other: _Sum, factor: int = 1) -> _Sum:
        terms = dict(self.terms)
        for symbol, multiple in other.terms:
            terms[symbol] = terms.get(symbol, 0) + factor * multiple
        kept = frozenset(term for term in terms.items() if term[1])
        return _Sum(self.constant + factor * other.constant, kept)


@dataclass(eq=False)
class _Result:
    """Of an instruction that is not linear."""

    inputs: tuple[_Sum, ...]
    is_product: bool


_Symbol = int | _Sum | _Result


def _only(symbol: _Symbol) -> _Sum:
    return _Sum(0, frozenset([(symbol, 1)]))


def walk_at(elf: Elf, address: int, registers: Mapping[str, int] | None = None) -> Walk | None:
    """None if no access is there. `registers` are those of a sample in the loop, by name."""
    blocks = _blocks(elf, elf.function_at(address) or address)
    found = ((block, op) for block in blocks for op in block.operations if op.address == address)
    block, own = next(found, (None, None))
    if not block or not own or not own.effects.accesses:
        return None
    size, loop = MemorySizeExt.size(instruction_at(elf, own.address).memory_size), block.loop
    body = [op for each in blocks if loop and each.loop is loop for op in each.operations]
    if not loop or len(body) > LONGEST_BODY // 4:
        return Walk(size, is_written=own.effects.stores)
    changing = {
        register
        for each in blocks
        if loop.holds(each)
        for op in each.operations
        for register in op.effects.writes
    }
    fixed = {
        number: _Sum(signed(value))
        for name, value in (registers or {}).items()
        if (number := getattr(Register, name.upper(), Register.RSP)) not in changing
        and number != Register.RSP
    }
    iteration = _Iteration(fixed)
    for op in body:
        iteration.run(instruction_at(elf, op.address), op)
    if (target := iteration.addresses.get(address)) is None:
        return Walk(size, loop=loop.header.address, is_written=own.effects.stores)
    beside = [
        (other.constant - target.constant, op)
        for op in body
        if (other := iteration.addresses.get(op.address)) and other.terms == target.terms
    ]
    return Walk(
        size,
        iteration.stride(target),
        loop.header.address,
        any(address in each.chased for each in recurrences(body)),
        any(op.effects.stores and not ahead for ahead, op in beside),
        tuple(
            (ahead, MemorySizeExt.size(instruction_at(elf, op.address).memory_size))
            for ahead, op in beside
        ),
    )


@lru_cache(maxsize=64)
def _blocks(elf: Elf, start: int) -> list[Block]:
    return flow_graph(list(operations(function_code(elf, start), start)))


class _IrregularError(Exception):
    pass


class _Iteration:
    """The body is taken as straight code. Values are held by register, or by address."""

    def __init__(self, fixed: Mapping[int, _Sum]) -> None:
        self._values: dict[_Symbol, _Sum] = dict(fixed.items())
        self._advances: dict[_Symbol, int | None] = {}
        self.addresses: dict[int, _Sum] = {}  # by instruction

    def run(self, instruction: Instruction, op: Operation) -> None:
        kinds = list(map(instruction.op_kind, range(instruction.op_count)))
        place = self._address(instruction) if OpKind.MEMORY in kinds else _Sum()
        if op.effects.accesses and OpKind.MEMORY in kinds:
            self.addresses[op.address] = place
        operands = [self._operand(instruction, n, place) for n in range(len(kinds))]
        inputs = (*map(self._value, op.effects.reads), *[self._value(place)] * op.effects.loads)
        opaque = _only(_Result(inputs, instruction.mnemonic == Mnemonic.IMUL))
        result = _linear(instruction, operands, place) or opaque
        if instruction.mnemonic == Mnemonic.CDQE:
            return
        self._values |= dict.fromkeys(op.effects.writes, opaque)
        if kinds[:1] == [OpKind.MEMORY] and op.effects.stores:
            self._values[place] = result
        elif kinds[:1] == [OpKind.REGISTER] and full(instruction.op0_register) in op.effects.writes:
            self._values[full(instruction.op0_register)] = result

    def stride(self, address: _Sum) -> int | None:
        try:
            return self._advance(address) or None
        except _IrregularError:
            return 0
        except RecursionError:
            return None

    def _advance(self, value: _Sum) -> int | None:
        """From one iteration to the next. None if it is even, but by an unknown amount."""
        steps = [(self._step(symbol), multiple) for symbol, multiple in value.terms]
        parts = [step * multiple for step, multiple in steps if step is not None]
        return sum(parts) if len(parts) == len(steps) else None

    def _step(self, symbol: _Symbol) -> int | None:
        if symbol not in self._advances:
            self._advances[symbol] = self._find_step(symbol)
        return self._advances[symbol]

    def _find_step(self, symbol: _Symbol) -> int | None:
        if isinstance(symbol, _Result):
            moving = sum(self._advance(each) != 0 for each in symbol.inputs)
            if moving > symbol.is_product:
                raise _IrregularError
            return None if moving else 0
        if isinstance(symbol, _Sum) and self._advance(symbol) != 0:  # loaded from place to place
            raise _IrregularError
        last = self._value(symbol)
        if not last.terms:
            return 0
        growth = last.plus(_only(symbol), -1)
        if (symbol, 1) not in last.terms:  # it trails another value, unless it feeds on itself
            self._advances[symbol] = None
            if (step := self._advance(last)) is None:
                raise _IrregularError
            return step
        self._advances[symbol] = None
        if self._advance(growth) != 0:
            raise _IrregularError
        return None if growth.terms else growth.constant

    def _value(self, holder: _Symbol) -> _Sum:
        return self._values.get(holder) or _only(holder)

    def _address(self, instruction: Instruction) -> _Sum:
        if instruction.is_ip_rel_memory_operand:
            return _Sum(instruction.ip_rel_memory_address, _only(Register.RIP).terms)
        address = _Sum(signed(instruction.memory_displacement))
        if instruction.memory_base:
            address = address.plus(self._value(full(instruction.memory_base)))
        if instruction.memory_index:
            index = self._value(full(instruction.memory_index))
            address = address.plus(index, instruction.memory_index_scale)
        return address

    def _operand(self, instruction: Instruction, number: int, place: _Sum) -> _Sum:
        kind = instruction.op_kind(number)
        if kind == OpKind.REGISTER:
            return self._value(full(instruction.op_register(number)))
        if OpKind.IMMEDIATE8 <= kind <= OpKind.IMMEDIATE32TO64:
            return _Sum(signed(instruction.immediate(number)))
        return self._value(place)


def _linear(instruction: Instruction, operands: list[_Sum], place: _Sum) -> _Sum | None:
    mnemonic = instruction.mnemonic
    if mnemonic == Mnemonic.LEA:
        return place
    if mnemonic in _MOVES:
        return operands[1]
    if mnemonic in _SIGNS:
        return operands[0].plus(operands[1] if operands[1:] else _Sum(1), _SIGNS[mnemonic])
    if mnemonic == Mnemonic.SHL and not operands[1].terms:
        return _Sum().plus(operands[0], 1 << operands[1].constant % 64)
    if mnemonic == Mnemonic.IMUL and operands[1:]:
        factor, other = sorted(operands[-2:], key=lambda each: len(each.terms))
        return None if factor.terms else _Sum().plus(other, factor.constant)
    return None
