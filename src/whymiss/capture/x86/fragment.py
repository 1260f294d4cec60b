"""Machine code with holes for what differs between two uses of the same instruction."""

from enum import IntEnum
from typing import NamedTuple

from iced_x86 import Register_

from whymiss.capture.x86 import assembler as asm


class Address(IntEnum):
    OWN = 0
    NEXT = 1
    OPERAND = 2  # what a RIP-relative operand points to


class TagHole(NamedTuple):
    offset: int
    operand: int  # tells apart the sites of one instruction
    kind: int
    size: int
    flags: int


class Fragment:
    def __init__(self) -> None:
        self.code = b""
        self.address_holes: list[tuple[int, int]] = []
        self.tag_holes: list[TagHole] = []
        self.detail_holes: list[TagHole] = []  # their kind is the tag of a detail with no number

    def emit(self, *code: bytes) -> None:
        self.code += b"".join(code)

    def mark_address(self, address: Address, from_end: int = 8) -> None:
        self.address_holes.append((len(self.code) - from_end, int(address)))

    def emit_address(self, register: Register_, address: Address) -> None:
        self.emit(asm.move_immediate(register, 0))
        self.mark_address(address)

    def tag_hole(self, operand: int, kind: int, size: int, flags: int) -> TagHole:
        """For the tag that was just emitted."""
        return TagHole(len(self.code) - 4, operand, kind, size, flags)

    def prepend(self, code: bytes) -> None:
        self.code = code + self.code
        self.address_holes = [(at + len(code), what) for at, what in self.address_holes]
        for holes in self.tag_holes, self.detail_holes:
            holes[:] = [hole._replace(offset=hole.offset + len(code)) for hole in holes]
