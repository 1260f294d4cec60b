# cython: annotation_typing=False
"""An instruction's translation, and one use of it. A large program has millions of those."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING

import cython

if TYPE_CHECKING:
    from iced_x86 import Register_

    from whymiss.capture.x86.fragment import TagHole


class Flow(IntEnum):
    NEXT = 0
    BRANCH = 1  # goes on or jumps
    SYSTEM_CALL = 2
    CALL = 3
    STOP = 4  # never reaches the next instruction


class Template:
    """It starts as that of a plain instruction, and is never changed once it is built."""

    def __init__(self, code: bytes, spilled: int) -> None:
        self.code = code
        self.address_holes: list[tuple[int, int]] = []
        self.tag_holes: list[TagHole] = []
        self.detail_holes: list[TagHole] = []
        self.flow = 0  # a Flow
        self.has_target = False  # the code ends in a branch that lacks its displacement
        self.flags_live: bool | None = None  # before it; None if that depends on what follows
        self.spilled = spilled  # where it can fault, the registers whose values are in the context
        self.lent_from = 0  # before this offset, both taken registers are in the context anyway
        self.stores = False
        self.is_plain = True  # it goes on, and its records are just its operands' addresses
        self.is_atomic = False
        self.unseen = ""  # what its records leave out
        # Of bare code alone:
        self.needs: frozenset[Register_] = frozenset()  # the taken registers that it uses
        self.spoils = False  # it leaves other values than the program's in those
        self.is_unfinished = False  # an indirect branch, which has only loaded its target

    def with_instruction(self, size: int, original: bytes, flags_live: bool | None) -> Template:
        """The same round another instruction. Its own, of this size, must be copied as it is."""
        start = self.lent_from
        twin = cython.declare(Template, Template.__new__(Template))
        twin.code = self.code[:start] + original + self.code[start + size :]
        twin.address_holes, twin.tag_holes = self.address_holes, self.tag_holes
        twin.detail_holes, twin.flags_live = self.detail_holes, flags_live
        twin.spilled, twin.lent_from, twin.stores = self.spilled, start, self.stores
        twin.is_plain, twin.is_atomic, twin.unseen = self.is_plain, self.is_atomic, self.unseen
        twin.needs = self.needs
        return twin


class Step:
    def __init__(
        self, pc: int, next_pc: int, operand: int, template: Template, counted_ahead: int = 0
    ) -> None:
        self.pc = pc
        self.next_pc = next_pc
        self.operand = operand  # the target of a direct branch, or a RIP-relative operand's address
        self.template = template
        self.counted_ahead = counted_ahead  # accesses that its loop has counted and not yet made
