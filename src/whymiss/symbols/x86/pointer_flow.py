"""Follows a pointer from the call that returned it, along one path through the caller.

The code is run on made-up values. Whatever is read before it is written gets an address of its
own, far from all others, so two places hold the same value only if the code copied it.
"""

from collections.abc import Iterator
from itertools import count

from iced_x86 import (
    FlowControl,
    Instruction,
    InstructionInfoFactory,
    MemorySizeExt,
    Mnemonic,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

from whymiss.symbols.elf import Elf
from whymiss.symbols.x86.decode import IMMEDIATES, instruction_at, number
from whymiss.symbols.x86.registers import CALLEE_SAVED, RAX, RDI, RSP, WORD_MASK, XMM0

SPACING = 1 << 40
BLOCK = SPACING  # the pointer that is followed
BLOCK_SIZE = 1 << 20
REALIGNED = BLOCK + BLOCK_SIZE // 2  # the pointer, after rounding has moved it by who knows what
MOST_STEPS = 96
UPPER_LANE = 100  # added to a vector register's number, for its second word
PRESERVED = (*CALLEE_SAVED, RSP)
READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.NONE, OpAccess.NO_MEM_ACCESS)


def _mnemonics(names: str) -> frozenset[int]:
    """Each with its AVX form, if it has one."""
    spellings = [prefix + name for name in names.upper().split() for prefix in ("", "V")]
    return frozenset(getattr(Mnemonic, name) for name in spellings if hasattr(Mnemonic, name))


WORD_MOVES = _mnemonics("mov movq movsd")
VECTOR_MOVES = _mnemonics("movups movaps movupd movapd movdqu movdqa movdqu64 movdqa64")
PAIRINGS = _mnemonics("punpcklqdq movlhps movhps pinsrq")  # compilers store pointers in pairs
INFORMATION = InstructionInfoFactory()


def in_block(value: int | None) -> bool:
    return value is not None and BLOCK <= value < BLOCK + BLOCK_SIZE


class Registers(dict[int, int]):
    """Makes up a value for a register when it is first read, also by `get`."""

    def __init__(self) -> None:
        self.fresh = count(2 * SPACING, SPACING)

    def __missing__(self, register: int) -> int:
        return self.setdefault(register, next(self.fresh))

    def get(self, register: int, default: object = None) -> int:
        return self[register]


class PointerFlow:
    def __init__(self, elf: Elf, call: int) -> None:
        self._elf = elf
        self.registers = Registers()
        self.registers[RAX] = BLOCK
        self.memory: dict[int, int] = {}
        self.stores = 0  # how often the pointer has been stored
        self.returned = False  # whether the function returns it
        self.address = instruction_at(elf, call).next_ip
        self._tested = False  # whether the flags are from comparing it with null or MAP_FAILED

    def steps(self) -> Iterator[int]:
        """Yields the address of each instruction before it is run."""
        function = self._elf.function_at(self.address - 1)
        seen = set()
        for _ in range(MOST_STEPS):
            yield self.address
            seen.add(self.address)
            instruction = instruction_at(self._elf, self.address)
            self.address = instruction.next_ip
            match instruction.flow_control:
                case FlowControl.NEXT:
                    self._execute(instruction)
                case FlowControl.CALL | FlowControl.INDIRECT_CALL:
                    self._call()
                case FlowControl.CONDITIONAL_BRANCH:
                    if self._is_taken(instruction, seen):
                        self.address = instruction.near_branch_target
                case FlowControl.UNCONDITIONAL_BRANCH:
                    self.address = instruction.near_branch_target
                    if self._elf.function_at(self.address) != function:
                        self.returned = in_block(self.registers[RDI])  # return memset(block, ...)
                        return
                case FlowControl.RETURN:
                    self.returned = in_block(self.registers[RAX])
                    return
                case _:
                    return

    def _is_taken(self, branch: Instruction, seen: set[int]) -> bool:
        """The allocation succeeded, loops end, and other branches fall through, as is likely."""
        if self._tested and branch.mnemonic in (Mnemonic.JE, Mnemonic.JNE):
            return bool(branch.mnemonic == Mnemonic.JNE)
        return branch.next_ip in seen

    def _call(self) -> None:
        registers = self.registers
        passed = registers[RDI]
        for register in [register for register in registers if register not in PRESERVED]:
            del registers[register]
        # gcc knows that memset and memcpy return their first argument, and keeps no other copy.
        if in_block(passed) and passed not in (*registers.values(), *self.memory.values()):
            registers[RAX] = passed

    def _execute(self, instruction: Instruction) -> None:
        mnemonic, registers = instruction.mnemonic, self.registers
        if instruction.rflags_modified:
            self._tested = self._is_null_test(instruction)
        if mnemonic == Mnemonic.PUSH:
            registers[RSP] -= 8
        elif mnemonic == Mnemonic.POP:
            registers.pop(number(instruction.op0_register), None)
            registers[RSP] += 8
        elif (words := self._result(instruction)) is not None:
            self._write(instruction, words)
        else:
            for used in INFORMATION.info(instruction).used_registers():
                if used.access not in READS:
                    registers.pop(number(used.register), None)
                    registers.pop(number(used.register) + UPPER_LANE, None)

    def _is_null_test(self, instruction: Instruction) -> bool:
        if instruction.mnemonic == Mnemonic.TEST:
            against_null = instruction.op0_register == instruction.op1_register
        else:
            against_null = (
                instruction.mnemonic == Mnemonic.CMP and instruction.op1_kind in IMMEDIATES
            )
        return against_null and in_block(self._read(instruction, 0))

    def _result(self, instruction: Instruction) -> list[int] | None:
        """The words that an instruction leaves in its first operand, if it is one that matters."""
        mnemonic, read = instruction.mnemonic, self._read
        if mnemonic in VECTOR_MOVES:
            return [read(instruction, 1), read(instruction, 1, lane=1)]
        if mnemonic in PAIRINGS and instruction.op0_kind == OpKind.REGISTER:
            last = instruction.op_count - 1
            last -= instruction.op_kind(last) == OpKind.IMMEDIATE8  # pinsrq's lane
            return [read(instruction, last - 1), read(instruction, last)]
        if not instruction.op_count or not self._holds_word(instruction):
            return None
        if mnemonic in WORD_MOVES and instruction.op_count == 2:
            return [read(instruction, 1)]
        if mnemonic == Mnemonic.LEA:
            return [self._effective_address(instruction)]
        if instruction.op_count == 2 and instruction.op1_kind in IMMEDIATES:
            value, constant = read(instruction, 0), instruction.immediate(1)
            if mnemonic in (Mnemonic.ADD, Mnemonic.SUB):
                return [(value + (constant if mnemonic == Mnemonic.ADD else -constant)) & WORD_MASK]
            if mnemonic == Mnemonic.AND and in_block(value) and constant >> 63:
                return [REALIGNED]
        return None

    def _holds_word(self, instruction: Instruction) -> bool:
        if instruction.op0_kind == OpKind.MEMORY:
            return bool(MemorySizeExt.size(instruction.memory_size) == 8)
        return bool(RegisterExt.size(instruction.op0_register) >= 8)

    def _read(self, instruction: Instruction, operand: int, lane: int = 0) -> int:
        kind, fresh = instruction.op_kind(operand), self.registers.fresh
        if kind == OpKind.REGISTER:
            return self.registers[number(instruction.op_register(operand)) + UPPER_LANE * lane]
        if kind == OpKind.MEMORY:
            address = self._effective_address(instruction) + 8 * lane
            return self.memory.setdefault(address, next(fresh))
        return next(fresh)

    def _write(self, instruction: Instruction, words: list[int]) -> None:
        if instruction.op0_kind == OpKind.MEMORY:
            start = self._effective_address(instruction)
            for lane, word in enumerate(words):
                self.memory[start + 8 * lane] = word
            self.stores += any(map(in_block, words))
            return
        register = number(instruction.op0_register)
        if register >= XMM0:
            self.registers.pop(register + UPPER_LANE, None)
        if register >= 0:
            for lane, word in enumerate(words):
                self.registers[register + UPPER_LANE * lane] = word

    def _effective_address(self, instruction: Instruction) -> int:
        """With an index of 0, since any element of an array has the same name."""
        address: int = instruction.memory_displacement
        base, index = instruction.memory_base, instruction.memory_index
        if instruction.memory_segment == Register.FS:
            address += self.registers[-Register.FS]
        if base not in (Register.NONE, Register.RIP):
            address += self.registers[number(base)]
        address &= WORD_MASK
        if index != Register.NONE and in_block(address):
            return REALIGNED + BLOCK_SIZE  # some way into the block, or its end
        return address
