"""Fills in an instruction's operands at random, so that its addresses stay within the data."""

import re

from iced_x86 import Instruction, OpCodeInfo, OpKind, Register, RegisterExt

from sequences import places
from sequences.catalogue import operand_kinds

RSP = Register.RSP
GENERAL = [Register.RAX + number for number in range(16) if Register.RAX + number != RSP]
BORROWED = [Register.R10, Register.R11, Register.RCX]  # by the translator
CENTRE = places.DATA_SIZE // 2
MAX_INDEX = 256
FIRST = {"R16": Register.AX, "R32": Register.EAX, "R64": Register.RAX}
VECTORS = {"XMM": Register.XMM0, "YMM": Register.YMM0, "ZMM": Register.ZMM0}
EIGHT = {"MM": Register.MM0, "K": Register.K0, "STI": Register.ST0}
IMMEDIATES = {
    "IMM8": (OpKind.IMMEDIATE8, 8),
    "IMM16": (OpKind.IMMEDIATE16, 16),
    "IMM32": (OpKind.IMMEDIATE32, 32),
    "IMM64": (OpKind.IMMEDIATE64, 64),
    "IMM8SEX16": (OpKind.IMMEDIATE8TO16, 8),
    "IMM8SEX32": (OpKind.IMMEDIATE8TO32, 8),
    "IMM8SEX64": (OpKind.IMMEDIATE8TO64, 8),
    "IMM32SEX64": (OpKind.IMMEDIATE32TO64, 32),
}
IMPLIED = {  # with 64-bit and with 32-bit addresses
    "SEG_RSI": (OpKind.MEMORY_SEG_RSI, OpKind.MEMORY_SEG_ESI),
    "SEG_RDI": (OpKind.MEMORY_SEG_RDI, OpKind.MEMORY_SEG_EDI),
    "ES_RDI": (OpKind.MEMORY_ESRDI, OpKind.MEMORY_ESEDI),
}


def low_32(register):
    return RegisterExt.full_register32(register) if register else register


class Operands:
    """Each register is a pointer into the data, a small index, or free to hold anything."""

    def __init__(self, dice):
        self.dice = dice
        self.grain = dice.choice([1, 8, 16, 64, 64])  # addresses are multiples of it
        self.oddity = dice.choice([0, 0.05, 0.2])  # how often to use fs, or 32-bit addresses
        self.depth = 0  # of the stack, in bytes
        order = dice.sample(GENERAL, len(GENERAL))
        for register in BORROWED:  # so that they are often pointers and indices
            if dice.random() < 0.4:
                order.remove(register)
                order.insert(dice.randrange(5), register)
        self.pointers, self.indices, self.free = order[:3], order[3:5], order[5:]

    def offset(self, most, grain=None):
        grain = grain or self.grain
        return self.dice.randint(-(most // grain), most // grain) * grain

    def pointer(self):
        return self.dice.choice([places.LOW, places.HIGH]) + CENTRE + self.offset(2048)

    def is_odd(self):
        return self.dice.random() < self.oddity

    def instruction(self, code, in_memory=None):
        dice, table = self.dice, OpCodeInfo(code)
        it = Instruction()
        it.code = code
        in_memory = dice.random() < 0.7 if in_memory is None else in_memory
        is_narrow = self.is_odd()
        for place, kind in enumerate(operand_kinds(code)):
            if kind in IMPLIED:
                it.set_op_kind(place, IMPLIED[kind][is_narrow])
            elif kind.startswith("IMM"):
                self._fill_immediate(it, place, kind)
            elif kind.startswith(("MEM", "SEG_")) or (in_memory and "_OR_MEM" in kind):
                it.set_op_kind(place, OpKind.MEMORY)
                self._fill_memory(it, kind, is_narrow)
                it.is_broadcast = table.can_broadcast and dice.random() < 0.3
            else:
                it.set_op_register(place, self._register(kind, table))
        if table.require_op_mask_register or (
            table.can_use_op_mask_register and dice.random() < 0.6
        ):
            it.op_mask = Register.K0 + dice.randint(1, 7)
            may_zero = table.can_use_zeroing_masking and it.op0_kind == OpKind.REGISTER
            it.zeroing_masking = may_zero and dice.random() < 0.5
        return it

    def _register(self, kind, table):
        dice, name = self.dice, kind.partition("_")[0]
        if name in VECTORS:
            return VECTORS[name] + dice.randrange(self._vectors(table))
        if name in EIGHT:
            return EIGHT[name] + dice.randrange(8)
        if name != "R8" and name not in FIRST:
            return getattr(Register, name)
        number = dice.choice(GENERAL if dice.random() < 0.1 else self.free) - Register.RAX
        if name != "R8":
            return FIRST[name] + number
        is_high = number < 4 and dice.random() < 0.5
        return Register.AL + number + 4 * (is_high or number >= 4)

    def _vectors(self, table):
        return 32 if table.op_code_string.startswith("EVEX") else 16

    def _fill_immediate(self, it, place, kind):
        op_kind, bits = IMMEDIATES.get(kind, IMMEDIATES["IMM8"])
        value = self.dice.choice([0, 1, 32, 64, *(self.dice.getrandbits(bits) for _ in range(4))])
        if "SEX" in kind:
            value -= value >> (bits - 1) << bits
        it.set_op_kind(place, op_kind)
        it.set_immediate_u64(place, 1 if kind == "IMM8_CONST_1" else value % 2**64)

    def _fill_memory(self, it, kind, is_narrow):
        dice = self.dice
        base, index, scale, displacement = self._address()
        if kind == "SEG_RBX_AL":
            it.memory_base = Register.EBX if is_narrow else Register.RBX
            it.memory_index, it.memory_index_scale = Register.AL, 1
            return
        if kind == "MEM_OFFS":
            base, index, scale = Register.NONE, Register.NONE, 1
            displacement = self.pointer() % 2 ** (32 if is_narrow else 64)
        if vector := re.fullmatch(r"MEM_VSIB\d+(.)", kind):
            base, displacement = dice.choice(
                [(dice.choice(self.pointers), self.offset(512))] * 3 + [(0, places.LOW + CENTRE)]
            )
            index = VECTORS[vector[1] + "MM"] + dice.randrange(self._vectors(it.op_code()))
            scale = dice.choice([1, 2, 4, 8])
        if self.is_odd():
            it.segment_prefix = Register.FS
            displacement -= places.CONSTANTS
        elif self.is_odd():
            it.segment_prefix = dice.choice([Register.DS, Register.ES, Register.SS, Register.CS])
        if is_narrow:
            base = Register.EIP if base == Register.RIP else low_32(base)
            index = index if vector else low_32(index)
        it.memory_base, it.memory_index, it.memory_index_scale = base, index, scale
        it.memory_displacement = displacement % 2 ** (32 if is_narrow else 64)
        is_absolute = not base or base in (Register.RIP, Register.EIP)
        it.memory_displ_size = (4 if is_narrow else 8) if is_absolute else bool(displacement)

    def _address(self):
        dice, none = self.dice, Register.NONE
        pointer, index = dice.choice(self.pointers), dice.choice(self.indices)
        scale, absolute = dice.choice([1, 2, 4, 8]), places.LOW + CENTRE + self.offset(2048)
        near = self.offset(dice.choice([0, 64, 64, 128, 4096]))
        frame = self.depth + 128  # above all return addresses
        return dice.choice(
            [
                *[(pointer, none, 1, near)] * 5,
                *[(pointer, index, scale, near)] * 3,
                (index, pointer, 1, near),
                (none, index, scale, absolute),
                (none, none, 1, absolute),
                *[(Register.RIP, none, 1, absolute)] * 2,
                (RSP, none, 1, frame + abs(near)),
                (RSP, none, 1, -128),
                (RSP, index, 1, frame + 4096),
            ]
        )
