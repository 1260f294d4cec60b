"""Instructions from a file, and their registers by DWARF number."""

from functools import cache, lru_cache
from typing import Any

from iced_x86 import Decoder, Instruction, OpKind, Register, RegisterExt

from whymiss.symbols.elf import Elf
from whymiss.symbols.x86.registers import NAMES, XMM0

NUMBERS = {getattr(Register, name.upper()): number for number, name in enumerate(NAMES)}
NUMBERS |= {getattr(Register, f"ZMM{index}"): XMM0 + index for index in range(16)}
NO_REGISTER = -1
LONGEST_INSTRUCTION = 15
LONGEST_FUNCTION = 1 << 18  # bytes that are read of one
IMMEDIATES = (OpKind.IMMEDIATE8TO64, OpKind.IMMEDIATE32TO64)


Likeness = bytes | int | tuple[bytes, bytes]


def generalise(decoder: Decoder, instruction: Instruction, encoding: bytes) -> tuple[Likeness, int]:
    """What the instruction just decoded shares with its like elsewhere, and the address it names.

    That is the opcode of a direct branch, or else the encoding less any RIP-relative displacement.
    """
    if instruction.op0_kind == OpKind.NEAR_BRANCH64:
        return instruction.code, instruction.near_branch_target
    if not instruction.is_ip_rel_memory_operand:
        return encoding, 0
    at = decoder.get_constant_offsets(instruction).displacement_offset
    return (encoding[:at], encoding[at + 4 :]), instruction.ip_rel_memory_address


def decoder(elf: Elf, address: int, size: int) -> Decoder:
    return Decoder(64, elf.read(address, size), ip=address)


def function_code(elf: Elf, start: int) -> bytes:
    end = elf.function_end(start) or start + LONGEST_FUNCTION
    return elf.read(start, min(end - start, LONGEST_FUNCTION))


@lru_cache(maxsize=1 << 12)
def instruction_at(elf: Elf, address: int) -> Instruction:
    """It is shared, and must not be changed."""
    return decoder(elf, address, LONGEST_INSTRUCTION).decode()


@cache
def number(register: Any) -> int:
    """The number of a register, or of the one that it is part of."""
    return NUMBERS.get(full(register), NO_REGISTER)


@cache
def full(register: Any) -> int:
    """The whole of a register, by the decoder's own number."""
    return int(RegisterExt.full_register(register))


def signed(word: int) -> int:
    return (word + 2**63) % 2**64 - 2**63
