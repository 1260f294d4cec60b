"""Where a function's prologue leaves the registers that its variables are addressed from."""

from typing import NamedTuple

from iced_x86 import FlowControl, Instruction, Mnemonic, OpKind

from whymiss.symbols.elf import Elf
from whymiss.symbols.elf_headers import PAGE_SIZE
from whymiss.symbols.x86.decode import (
    IMMEDIATES,
    decoder,
    number,
    signed,
)
from whymiss.symbols.x86.registers import RBP, RBX, RSP

LONGEST_SEARCH = 4096  # bytes; shrink-wrapping can put a fast path before the prologue
CALLS = (FlowControl.CALL, FlowControl.INDIRECT_CALL)


class Place(NamedTuple):
    offset: int
    aligned: bool = False  # counted from (CFA - pushed) & -alignment, not from the CFA

    def moved(self, by: int) -> "Place":
        return Place(self.offset + by, self.aligned)


class Prologue(NamedTuple):
    registers: dict[int, Place]
    pushed: int
    alignment: int


def read_prologue(elf: Elf, start: int, end: int) -> Prologue:
    places = {RSP: Place(-8)}
    pushed, alignment, reserved = 0, 1, False
    for instruction in decoder(elf, start, min(end - start, LONGEST_SEARCH)):
        mnemonic, target = instruction.mnemonic, number(instruction.op0_register)
        if instruction.flow_control in CALLS or mnemonic in (Mnemonic.POP, Mnemonic.LEAVE):
            break
        if mnemonic == Mnemonic.PUSH:
            if reserved:  # an argument
                break
            places[RSP] = places[RSP].moved(-8)
        elif mnemonic == Mnemonic.CMP and target == RSP:
            # A loop that probes a large frame, page by page, down to a limit in a register.
            places[RSP] = places.get(number(instruction.op1_register), places[RSP])
        elif mnemonic == Mnemonic.AND and target == RSP and instruction.op1_kind in IMMEDIATES:
            pushed, alignment = -places[RSP].offset, -_immediate(instruction)
            places[RSP] = Place(0, aligned=True)
        elif (place := _result(instruction, places)) is not None:
            if target == RSP:
                growth = places[RSP].offset - place.offset
                if growth <= 0:
                    break
                places[RSP], reserved = place, True
                if growth != PAGE_SIZE:  # or else more probes may follow
                    break
            elif target != RBP or not reserved:
                places[target] = place
    registers = {register: places[register] for register in (RSP, RBP) if register in places}
    if alignment > 1:  # LLVM's base pointer, for a frame that is both realigned and of varying size
        registers[RBX] = places[RSP]
    return Prologue(registers, pushed, alignment)


def _result(instruction: Instruction, places: dict[int, Place]) -> Place | None:
    """The place in the frame that an instruction leaves in a register, if it does."""
    if instruction.op0_kind != OpKind.REGISTER:
        return None
    match instruction.mnemonic:
        case Mnemonic.MOV if number(instruction.op1_register) == RSP:
            return places[RSP]
        case Mnemonic.LEA if number(instruction.memory_base) == RSP:
            return places[RSP].moved(signed(instruction.memory_displacement))
        case Mnemonic.ADD | Mnemonic.SUB if instruction.op1_kind in IMMEDIATES:
            sign = 1 if instruction.mnemonic == Mnemonic.ADD else -1
            place = places.get(number(instruction.op0_register))
            return place and place.moved(sign * _immediate(instruction))
    return None


def _immediate(instruction: Instruction) -> int:
    return signed(instruction.immediate(1))
