"""Instructions from a file, and their registers by DWARF number."""

from typing import Any

from iced_x86 import Decoder, OpKind, Register, RegisterExt

from whymiss.symbols.elf import Elf
from whymiss.symbols.x86.registers import NAMES, XMM0

NUMBERS = {getattr(Register, name.upper()): number for number, name in enumerate(NAMES)}
NUMBERS |= {getattr(Register, f"ZMM{index}"): XMM0 + index for index in range(16)}
NO_REGISTER = -1
IMMEDIATES = (OpKind.IMMEDIATE8TO64, OpKind.IMMEDIATE32TO64)


def decoder(elf: Elf, address: int, size: int) -> Decoder:
    return Decoder(64, elf.read(address, size), ip=address)


def number(register: Any) -> int:
    """The number of a register, or of the one that it is part of."""
    return NUMBERS.get(RegisterExt.full_register(register), NO_REGISTER)
