"""Named helpers for the few instructions that the translator inserts.

None of them changes the flags, except `compare` and `add_to_memory`. An immediate or a branch
displacement is always an instruction's last field, so that it can be filled in later.
"""

from functools import cache
from typing import NamedTuple

from iced_x86 import (
    Code,
    Code_,
    Encoder,
    Instruction,
    MemoryOperand,
    Register,
    Register_,
    RegisterExt,
)

DISPLACEMENT_SIZE = 4

_encoder = Encoder(64)


class Memory(NamedTuple):
    base: Register_ = Register.NONE
    displacement: int = 0
    index: Register_ = Register.NONE  # type: ignore[assignment]  # hides tuple.index
    scale: int = 1
    segment: Register_ = Register.NONE

    def operand(self) -> MemoryOperand:
        has_registers = self.base or self.index
        size = int(self.displacement != 0) if has_registers else 8  # 1 lets iced pick the shortest
        return MemoryOperand(
            self.base, self.index, self.scale, self.displacement, size, False, self.segment
        )


def encode(instruction: Instruction) -> bytes:
    _encoder.encode(instruction, 0)
    return _encoder.take_buffer()


def _narrowed(register: Register_, first: Register_) -> Register_:
    return first + RegisterExt.number(register)  # type: ignore[return-value]


def low_32(register: Register_) -> Register_:
    return _narrowed(register, Register.EAX)


@cache
def from_memory(code: Code_, register: Register_, memory: Memory) -> bytes:
    return encode(Instruction.create_reg_mem(code, register, memory.operand()))


@cache
def to_memory(code: Code_, memory: Memory, register: Register_) -> bytes:
    return encode(Instruction.create_mem_reg(code, memory.operand(), register))


@cache
def between(code: Code_, destination: Register_, source: Register_) -> bytes:
    return encode(Instruction.create_reg_reg(code, destination, source))


def load(register: Register_, memory: Memory) -> bytes:
    return from_memory(Code.MOV_R64_RM64, register, memory)


def load_unsigned(register: Register_, memory: Memory, size: int) -> bytes:
    """Of 1, 2, 4 or 8 bytes."""
    narrow = {1: Code.MOVZX_R32_RM8, 2: Code.MOVZX_R32_RM16, 4: Code.MOV_R32_RM32}.get(size)
    return from_memory(narrow, low_32(register), memory) if narrow else load(register, memory)


def load_low_16(register: Register_, memory: Memory) -> bytes:
    """Keeps the register's other bits."""
    return from_memory(Code.MOV_R16_RM16, _narrowed(register, Register.AX), memory)


def move_low_16(destination: Register_, source: Register_) -> bytes:
    return between(Code.MOV_R16_RM16, *(_narrowed(r, Register.AX) for r in (destination, source)))


def load_address(register: Register_, memory: Memory) -> bytes:
    return from_memory(Code.LEA_R64_M, register, memory)


def add(register: Register_, amount: int) -> bytes:
    return load_address(register, Memory(register, amount))


def add_to_memory(memory: Memory, amount: int) -> bytes:
    return encode(Instruction.create_mem_i32(Code.ADD_RM64_IMM32, memory.operand(), amount))


def compare(register: Register_, memory: Memory) -> bytes:
    return from_memory(Code.CMP_R64_RM64, register, memory)


def store(memory: Memory, register: Register_) -> bytes:
    return to_memory(Code.MOV_RM64_R64, memory, register)


def move(destination: Register_, source: Register_) -> bytes:
    return between(Code.MOV_R64_RM64, destination, source)


def invert(register: Register_) -> bytes:
    return encode(Instruction.create_reg(Code.NOT_RM64, register))


def top_byte(register: Register_) -> bytes:
    """Leaves only the register's top byte, as its lowest. A shift would change the flags."""
    swap = encode(Instruction.create_reg(Code.BSWAP_R64, register))
    return swap + between(Code.MOVZX_R32_RM8, low_32(register), _narrowed(register, Register.AL))


@cache
def store_immediate_32(memory: Memory, value: int) -> bytes:
    return encode(Instruction.create_mem_u32(Code.MOV_RM32_IMM32, memory.operand(), value))


def move_immediate(register: Register_, value: int) -> bytes:
    return _move_immediate_opcode(register) + (value % 2**64).to_bytes(8, "little")


@cache
def _move_immediate_opcode(register: Register_) -> bytes:
    return encode(Instruction.create_reg_u64(Code.MOV_R64_IMM64, register, 0))[:-8]


@cache
def push(register: Register_) -> bytes:
    return encode(Instruction.create_reg(Code.PUSH_R64, register))


def push_from(memory: Memory) -> bytes:
    return encode(Instruction.create_mem(Code.PUSH_RM64, memory.operand()))


@cache
def pop(register: Register_) -> bytes:
    return encode(Instruction.create_reg(Code.POP_R64, register))


def load_relative_address(register: Register_, distance: int) -> bytes:
    """Loads the address that lies `distance` bytes past this instruction."""
    opcode = load_address(register, Memory(Register.RIP))[:-DISPLACEMENT_SIZE]
    return opcode + displacement(distance)


def jump_through(memory: Memory) -> bytes:
    return encode(Instruction.create_mem(Code.JMP_RM64, memory.operand()))


def displacement(distance: int) -> bytes:
    return distance.to_bytes(DISPLACEMENT_SIZE, "little", signed=True)


@cache
def near_opcode(code: Code_) -> bytes:
    """A near branch without its displacement."""
    return encode(Instruction.create_branch(code, 0))[:-DISPLACEMENT_SIZE]


@cache
def short_branch(code: Code_, distance: int) -> bytes:
    """`distance` counts from the end of the branch."""
    opcode = encode(Instruction.create_branch(code, 0))[:-1]
    return opcode + distance.to_bytes(1, "little", signed=True)


def skip_if_rcx_is_zero(code: bytes) -> bytes:
    return short_branch(Code.JRCXZ_REL8_64, len(code)) + code


@cache
def nop(size: int) -> bytes:
    """One instruction of up to three or of eight bytes, or several."""
    if size >= 8:
        long = Memory(Register.RAX, 1 << 8, Register.RAX).operand()
        return encode(Instruction.create_mem(Code.NOP_RM32, long)) + nop(size - 8)
    if size > 3:
        return nop(3) + nop(size - 3)
    forms = (
        Instruction.create(Code.NOPD),
        Instruction.create(Code.NOPW),
        Instruction.create_mem(Code.NOP_RM32, Memory(Register.RAX).operand()),
    )
    return encode(forms[size - 1]) if size else b""


JUMP = near_opcode(Code.JMP_REL32_64)
RETURN = encode(Instruction.create(Code.RETNQ))
UNDEFINED = encode(Instruction.create(Code.UD2))
