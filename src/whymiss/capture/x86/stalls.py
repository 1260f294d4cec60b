"""Works out which access a timer interrupt found the processor waiting for.

The interrupt is taken once the oldest instruction has retired, so that is the one before the
sampled address. The registers are as it left them, often with a part of its address overwritten.
"""

from bisect import bisect_left
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from iced_x86 import (
    Decoder,
    FlowControl,
    Instruction,
    InstructionInfoFactory,
    Mnemonic,
    OpKind,
    Register,
    Register_,
    RegisterExt,
)

from whymiss.capture.x86.accesses import Access, accesses_of, explicit_memory, written_registers
from whymiss.capture.x86.assembler import Memory
from whymiss.symbols.elf import Elf

LONGEST_FUNCTION = 1 << 18  # bytes
LONGEST_SLICE = 8  # instructions that are looked back over
FUSING = Mnemonic.CMP, Mnemonic.TEST  # these retire as one with the branch after them
IMMEDIATES = OpKind.IMMEDIATE8, OpKind.IMMEDIATE8TO64, OpKind.IMMEDIATE32TO64
BIAS = Register.RIP  # among a sum's terms, where the module was loaded
THREAD = Register.FS  # likewise, the thread pointer

_info = InstructionInfoFactory()


class Sum(NamedTuple):
    terms: dict[Register_, int]  # each register's factor
    constant: int = 0


class Stall(NamedTuple):
    instruction: int
    access: Access
    address: Sum | None = None  # exactly
    inside: Sum | None = None  # failing that, some address in the same variable
    pointer: Sum | None = None  # failing that, where such an address is stored


def stall_before(elf: Elf, address: int) -> Stall | None:
    """None if the instruction that had just retired touches no memory, or cannot be told."""
    start = elf.function_at(address)
    if start is None or elf.is_in_plt(address) or address - start >= LONGEST_FUNCTION:
        return None
    return _function(elf, start).stall_before(address)


def call_before(elf: Elf, address: int) -> int:
    """Where the call starts that returns to an address. Failing that, its last byte."""
    start = elf.function_at(address - 1)
    return (start is not None and _function(elf, start).ending_at(address)) or address - 1


@lru_cache(maxsize=1024)
def _function(elf: Elf, start: int) -> "Function":
    end = elf.function_end(start) or start + LONGEST_FUNCTION
    return Function(elf.read(start, min(end - start, LONGEST_FUNCTION)), start)


class Function:
    def __init__(self, code: bytes, start: int) -> None:
        self._code = list(Decoder(64, code, ip=start))
        self._indices = {each.ip: index for index, each in enumerate(self._code)}
        self._jumps = {  # to each target, the last one
            each.near_branch_target: index
            for index, each in enumerate(self._code)
            if each.near_branch_target
        }

    def ending_at(self, address: int) -> int | None:
        index = bisect_left(self._code, address, key=lambda each: each.next_ip)
        return next((each.ip for each in self._code[index:][:1] if each.next_ip == address), None)

    def stall_before(self, address: int) -> Stall | None:
        index = self._indices.get(address)
        if index is None:
            return None
        if self._code[index].is_string_instruction:  # which is interrupted part-way
            accesses = _accesses(self._code[index])
            return Stall(address, accesses[-1], _sum_of(self._code[index], accesses[-1].memory))
        index = self._jumps.get(address, index - 1)
        if index > 0 and self._code[index].is_jcc_short_or_near:
            index -= self._code[index - 1].mnemonic in FUSING
        instruction = self._code[index]
        if index < 0 or instruction.flow_control != FlowControl.NEXT:
            return None
        return self._stall_at(index) if _accesses(instruction) else None

    def _stall_at(self, index: int) -> Stall:
        instruction = self._code[index]
        access = _accesses(instruction)[0]
        stall = Stall(instruction.ip, access)
        address = _sum_of(instruction, access.memory)
        if access.memory.segment == Register.GS:
            return stall
        written = _written(instruction)
        if moved := instruction.stack_pointer_increment:
            written.remove(Register.RSP)
            address = address._replace(constant=address.constant - moved * _is_on_stack(address))
        known, is_whole, pointer = self._recover(address, written, index)
        if is_whole:
            return stall._replace(address=known)
        if self._chases(index, access.memory):
            return stall._replace(inside=Sum({access.memory.base: 1}))
        if pointer:
            return stall._replace(pointer=pointer)
        bases = {register: 1 for register, factor in known.terms.items() if factor == 1}
        # Beside a base in a register, the constant may lead outside: as in a[i - 1].
        return stall._replace(
            inside=Sum(bases, 0 if bases.keys() - {BIAS, THREAD} else known.constant)
        )

    def _recover(
        self, address: Sum, written: set[Register_], index: int
    ) -> tuple[Sum, bool, Sum | None]:
        """Replaces overwritten registers by what the instructions before made them from.

        Gives the terms that remain, whether those are all, and where a lost base was loaded from.
        """
        known: Counter[Register_] = Counter()
        sought: Counter[Register_] = Counter()
        constant, is_whole, pointer = 0, True, None

        def add(amount: Sum, times: int) -> None:
            nonlocal constant, is_whole
            constant += amount.constant * times
            for register, factor in amount.terms.items():
                if register in (BIAS, THREAD) or RegisterExt.is_gpr64(register):
                    (sought if register in written else known)[register] += factor * times
                else:  # a gather's indices, or half a register
                    is_whole = False

        add(address, 1)
        for earlier in self._straight_before(index):
            if not sought:
                break
            overwritten = _written(earlier)
            written |= overwritten
            for register in overwritten & sought.keys():
                times = sought.pop(register)
                if result := _result_of(earlier):
                    add(result, times)
                    continue
                is_whole = False
                source = _loaded_from(earlier) if times == 1 else None
                if source and written.isdisjoint(source.terms) and not _is_on_stack(source):
                    pointer = source
        return Sum(dict(known), constant), is_whole and not sought, pointer

    def _straight_before(self, index: int) -> list[Instruction]:
        """The instructions that are sure to have run just before one, the latest first."""
        before = []
        for at in range(index, max(0, index - LONGEST_SLICE), -1):
            earlier = self._code[at - 1]
            runs_on = earlier.flow_control == FlowControl.NEXT or earlier.is_jcc_short_or_near
            if self._code[at].ip in self._jumps or not runs_on:
                break
            before.append(earlier)
        return before

    def _chases(self, index: int, memory: Memory) -> bool:
        """Whether it is a loop's `node = node->next`, whose result is one more such node."""
        instruction = self._code[index]
        if not _loaded_from(instruction) or instruction.op0_register != memory.base:
            return False
        loops = [
            range(self._indices[target], last)
            for target, last in self._jumps.items()
            if target in self._indices and self._indices[target] <= index < last
        ]
        others = (at for at in min(loops, key=len, default=()) if at != index)
        return bool(loops) and all(memory.base not in _written(self._code[at]) for at in others)


def _accesses(instruction: Instruction) -> list[Access]:
    return accesses_of(instruction, _info.info(instruction))


def _written(instruction: Instruction) -> set[Register_]:
    return written_registers(_info.info(instruction))


def _is_on_stack(address: Sum) -> bool:
    return Register.RSP in address.terms


def _sum_of(instruction: Instruction, memory: Memory) -> Sum:
    if memory.base == Register.RIP:
        return Sum({BIAS: 1}, instruction.ip_rel_memory_address)
    terms = Counter({memory.base: 1})
    terms[memory.index] += memory.scale
    if memory.segment == THREAD:
        terms[THREAD] = 1
    del terms[Register.NONE]
    return Sum(dict(terms), memory.displacement)


def _loaded_from(instruction: Instruction) -> Sum | None:
    """The address, if it loads a whole register."""
    is_load = instruction.mnemonic == Mnemonic.MOV and instruction.op1_kind == OpKind.MEMORY
    if not is_load or not RegisterExt.is_gpr64(instruction.op0_register):
        return None
    memory = explicit_memory(instruction)
    return None if memory.segment == Register.GS else _sum_of(instruction, memory)


def _result_of(instruction: Instruction) -> Sum | None:
    """What it leaves in its first operand, if that is a sum of whole registers."""
    target, mnemonic = instruction.op0_register, instruction.mnemonic
    if not RegisterExt.is_gpr64(target) or instruction.op_count != 2:
        return None
    if mnemonic == Mnemonic.LEA:
        return _sum_of(instruction, explicit_memory(instruction))
    if _loaded_from(instruction) == Sum({THREAD: 1}):  # the word there points to itself
        return Sum({THREAD: 1})
    if instruction.op1_kind in IMMEDIATES:
        number = instruction.immediate(1)
        by_number = {
            Mnemonic.MOV: Sum({}, number),
            Mnemonic.ADD: Sum({target: 1}, number),
            Mnemonic.SUB: Sum({target: 1}, -number),
            Mnemonic.SHL: Sum({target: 1 << number % 64}),
        }
        return by_number.get(mnemonic)
    source = instruction.op1_register
    if not RegisterExt.is_gpr64(source) or source == target:
        return None
    by_register = {
        Mnemonic.MOV: Sum({source: 1}),
        Mnemonic.ADD: Sum({target: 1, source: 1}),
        Mnemonic.SUB: Sum({target: 1, source: -1}),
    }
    return by_register.get(mnemonic)
