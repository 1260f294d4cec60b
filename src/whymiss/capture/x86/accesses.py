"""Which memory an instruction touches."""

from typing import NamedTuple

from iced_x86 import (
    Instruction,
    InstructionInfo,
    MemorySizeExt,
    Mnemonic,
    Mnemonic_,
    OpAccess,
    OpKind,
    Register,
    Register_,
    RegisterExt,
    UsedMemory,
)

from whymiss.capture.x86.assembler import Memory
from whymiss.events.records import Kind
from whymiss.events.sites import SiteFlag

SAVE_AREA_SIZE = 576  # what every form of xsave touches: the legacy region and the header
TILE_ROW_SIZE = 64


def mnemonics(*prefixes: str) -> frozenset[Mnemonic_]:
    return frozenset(value for name, value in vars(Mnemonic).items() if name.startswith(prefixes))


PREFETCHES = mnemonics("PREFETCH") - mnemonics("PREFETCHIT")
NON_TEMPORAL_STORES = mnemonics("MOVNT", "VMOVNT", "MASKMOV", "VMASKMOVDQU", "MOVDIR")
CACHE_CONTROLS = mnemonics("CLFLUSH", "CLWB", "CLDEMOTE", "CLZERO")
TILE_MOVES = mnemonics("TILELOAD", "TILESTORE")
BIT_TESTS = mnemonics("BT")

READS = (OpAccess.READ, OpAccess.COND_READ)
KINDS = {
    OpAccess.READ: Kind.LOAD,
    OpAccess.COND_READ: Kind.LOAD,
    OpAccess.WRITE: Kind.STORE,
    OpAccess.COND_WRITE: Kind.STORE,
    OpAccess.READ_WRITE: Kind.MODIFY,
    OpAccess.READ_COND_WRITE: Kind.MODIFY,
}
BASE_FLAGS = {Register.RSP: SiteFlag.STACK_POINTER, Register.RBP: SiteFlag.FRAME_POINTER}


class Access(NamedTuple):
    kind: Kind
    size: int
    memory: Memory  # with RIP as its base if it is relative; then the displacement is left out

    @property
    def flags(self) -> int:
        return int(BASE_FLAGS.get(self.memory.base, 0))


def accesses_of(instruction: Instruction, info: InstructionInfo) -> list[Access]:
    """In the order in which they happen. A gather's is that of one lane."""
    mnemonic = instruction.mnemonic
    if mnemonic in PREFETCHES:
        return [Access(Kind.PREFETCH, 1, explicit_memory(instruction))]
    if mnemonic in CACHE_CONTROLS:
        return []
    accesses = [
        Access(_kind(instruction, used), _size(instruction, used), _memory(instruction, used))
        for used in info.used_memory()
        if used.access in KINDS
    ]
    if len(accesses) > 1:
        accesses.sort(key=lambda access: access.kind != Kind.LOAD)
    return accesses


def is_atomic(instruction: Instruction, accesses: list[Access]) -> bool:
    return instruction.has_lock_prefix or (instruction.mnemonic == Mnemonic.XCHG and bool(accesses))


def has_bit_offset(instruction: Instruction) -> bool:
    """Whether a register moves the access on from the operand's address, by any number of bits."""
    return instruction.mnemonic in BIT_TESTS and instruction.op1_kind == OpKind.REGISTER


def read_registers(info: InstructionInfo) -> set[Register_]:
    uses = info.used_registers()
    return {RegisterExt.full_register(use.register) for use in uses if use.access != OpAccess.WRITE}


def written_registers(info: InstructionInfo) -> set[Register_]:
    uses = info.used_registers()
    return {RegisterExt.full_register(use.register) for use in uses if use.access not in READS}


def explicit_memory(instruction: Instruction) -> Memory:
    if instruction.is_ip_rel_memory_operand:
        return Memory(Register.RIP, segment=_segment(instruction.memory_segment))
    return Memory(
        instruction.memory_base,
        _signed(instruction.memory_displacement, instruction.memory_base),
        instruction.memory_index,
        instruction.memory_index_scale,
        _segment(instruction.memory_segment),
    )


def _kind(instruction: Instruction, used: UsedMemory) -> Kind:
    kind = KINDS[used.access]
    if kind == Kind.STORE and instruction.mnemonic in NON_TEMPORAL_STORES:
        return Kind.STREAM
    return kind


def _size(instruction: Instruction, used: UsedMemory) -> int:
    if instruction.mnemonic in TILE_MOVES:
        return TILE_ROW_SIZE
    stated = MemorySizeExt.size(used.memory_size) or MemorySizeExt.size(instruction.memory_size)
    return stated or SAVE_AREA_SIZE


def _memory(instruction: Instruction, used: UsedMemory) -> Memory:
    if instruction.is_ip_rel_memory_operand and not used.base:
        return explicit_memory(instruction)
    displacement = _signed(used.displacement, used.base)
    return Memory(used.base, displacement, used.index, used.scale, _segment(used.segment))


def _signed(displacement: int, base: Register_) -> int:
    bits = 32 if Register.EAX <= base <= Register.R15D else 64
    displacement %= 1 << bits
    return displacement - (displacement >> (bits - 1) << bits)


def _segment(segment: Register_) -> Register_:
    """Only these two have a base in 64-bit mode."""
    return segment if segment in (Register.FS, Register.GS) else Register.NONE
