"""What each instruction touched, from its registers as single-stepping found them.

It follows the processor's manual and the table in docs/capture.md, and shares no code with the
translator. The page faults of the same run check it in turn.
"""

import re
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from iced_x86 import (
    InstructionInfoFactory,
    MemorySizeExt,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

from sequences.catalogue import MNEMONICS
from sequences.places import CONSTANTS, LINE, LOW, PAGE

STEP, VECTORS, READ, WRITE, FAULT = range(5)
VECTOR_WORDS = 8 + 32 * 8
LOAD, STORE, PREFETCH = "load", "store", "prefetch"
KINDS = {
    OpAccess.READ: [LOAD],
    OpAccess.COND_READ: [LOAD],
    OpAccess.WRITE: [STORE],
    OpAccess.COND_WRITE: [STORE],
    OpAccess.READ_WRITE: [LOAD, STORE],
    OpAccess.READ_COND_WRITE: [LOAD, STORE],
}
POINTERS = {
    OpKind.MEMORY_SEG_RSI: Register.RSI,
    OpKind.MEMORY_SEG_ESI: Register.ESI,
    OpKind.MEMORY_SEG_RDI: Register.RDI,
    OpKind.MEMORY_SEG_EDI: Register.EDI,
    OpKind.MEMORY_ESRDI: Register.RDI,
    OpKind.MEMORY_ESEDI: Register.EDI,
}

_info_factory = InstructionInfoFactory()


class Access(NamedTuple):
    pc: int
    kind: str
    address: int
    size: int


@dataclass
class Step:
    pc: int
    registers: list
    vectors: bytes = b""
    touches: list = field(default_factory=list)  # the first on each page, and whether it wrote
    has_faulted: bool = False

    def value(self, register):
        if not register:
            return 0
        whole = self.registers[RegisterExt.full_register(register) - Register.RAX]
        return whole % 256 ** RegisterExt.size(register)

    def lanes(self, vector, size):
        """As signed numbers."""
        start, count = 64 + 64 * RegisterExt.number(vector), RegisterExt.size(vector) // size
        return struct.unpack_from(f"{count}{'i' if size == 4 else 'q'}", self.vectors, start)

    def mask(self, register, count):
        [bits] = struct.unpack_from("Q", self.vectors, 8 * RegisterExt.number(register))
        return [bool(bits >> lane & 1) for lane in range(count)]


def needs_vectors(it):
    return bool(it.op_mask or it.is_vsib or "MASKMOV" in MNEMONICS[it.mnemonic])


def read_steps(path):
    words = np.fromfile(path, np.uint64)
    step, at = None, 0
    while at < len(words):
        entry, at = words[at], at + 1
        if entry == STEP:
            if step:
                yield step
            pc, _, *registers = words[at : (at := at + 18)].tolist()
            step = Step(pc, registers)
        elif entry == VECTORS:
            step.vectors = words[at : (at := at + VECTOR_WORDS)].tobytes()
        elif entry == FAULT:
            step.has_faulted = True
        else:
            step.touches.append((int(words[at]), entry == WRITE))
            at += 1


def expected_accesses(steps, instructions):
    """In order, except that those of a repeated string instruction are sorted whole lines."""
    found, lines, previous = [], set(), None
    for step in steps:
        it = instructions.get(step.pc)
        is_resumed = step.pc == previous  # a string's next element, or the rest of a gather
        previous = step.pc
        if not is_resumed:
            found += sorted(line for _, line in lines)
            lines.clear()
        if it is None or step.has_faulted:
            continue
        accesses = [Access(it.ip, *each) for each in _accesses(it, step)]
        _check_against_page_faults(it, step, accesses)
        if is_repeated(it):
            lines.update((n, line) for n, each in enumerate(accesses) for line in lines_of(each))
        elif not is_resumed:
            found += accesses
    return found


def is_repeated(it):
    return it.is_string_instruction and (it.has_rep_prefix or it.has_repne_prefix)


def lines_of(access):
    starts = range(access.address // LINE * LINE, access.address + access.size, LINE)
    return [access._replace(address=start, size=LINE) for start in starts]


def _check_against_page_faults(it, step, accesses):
    if re.match("PREFETCH|CL|ENTER", MNEMONICS[it.mnemonic]):
        return
    story = f"the oracle is wrong about {it}: {accesses}, but {step.touches}"
    for address, has_written in step.touches:
        assert any(
            each.address - LINE * needs_vectors(it) <= address < each.address + each.size
            and (each.kind == STORE or not has_written)
            for each in accesses
        ), story
    if not needs_vectors(it):
        pages = {each.address // PAGE for each in accesses if each.address >= LOW}
        assert pages <= {address // PAGE for address, _ in step.touches}, story


def _accesses(it, step):
    mnemonic, sp = MNEMONICS[it.mnemonic], step.value(Register.RSP)
    moved = it.stack_pointer_increment
    if mnemonic == "RET":
        return [(LOAD, sp, 8)]
    if mnemonic == "LEAVE":
        return [(LOAD, step.value(Register.RBP), 8)]
    if mnemonic == "ENTER":
        return [(STORE, sp - 8, 8)]
    if moved > 0:  # a pop works out its operand's address afterwards
        step.registers[Register.RSP - Register.RAX] += moved
        return [(LOAD, sp, moved), *_operands(it, step)]
    return _operands(it, step) + [(STORE, sp + moved, -moved)] * (moved < 0)


def _operands(it, step):
    mnemonic, info, accesses = MNEMONICS[it.mnemonic], _info_factory.info(it), []
    size = MemorySizeExt.size(it.memory_size)
    for place in range(it.op_count):
        op_kind, kinds = it.op_kind(place), KINDS.get(info.op_access(place), [])
        if op_kind in POINTERS:
            pointer = POINTERS[op_kind]
            count = Register.ECX if RegisterExt.size(pointer) == 4 else Register.RCX
            has_segment = op_kind not in (OpKind.MEMORY_ESRDI, OpKind.MEMORY_ESEDI)
            spans = [(step.value(pointer) + has_segment * _segment_base(it), size)]
            spans *= not is_repeated(it) or step.value(count) > 0
        elif op_kind == OpKind.MEMORY and mnemonic.startswith("PREFETCH"):
            spans, kinds = [(_address(it, step), 1)], [PREFETCH]
        elif op_kind == OpKind.MEMORY and not mnemonic.startswith("CL"):
            spans = _spans(it, step, mnemonic, size)
        else:
            continue
        accesses += [(kind, *span) for kind in kinds for span in spans]
    return sorted(accesses, key=lambda access: access[0] != LOAD)


def _spans(it, step, mnemonic, size):
    if it.is_vsib:
        return _lanes(it, step, size)
    element, count = (
        each(it.memory_size) for each in (MemorySizeExt.element_size, MemorySizeExt.element_count)
    )
    if mnemonic.startswith("BT") and it.op1_kind == OpKind.REGISTER:
        bit, bits = step.value(it.op1_register), 8 * size
        return [(_address(it, step, (bit - (bit >> (bits - 1) << bits)) // bits * size), size)]
    address = _address(it, step)
    if re.match("VP?MASKMOV", mnemonic):
        active = [lane < 0 for lane in step.lanes(it.op1_register, element)]
    elif it.op_mask and mnemonic.startswith("VMOV") and not mnemonic.endswith("DUP"):
        active = step.mask(it.op_mask, count)
    elif it.op_mask and re.match("VP?(COMPRESS|EXPAND)", mnemonic):
        active = sorted(step.mask(it.op_mask, count), reverse=True)
    else:
        return [(address, size)]
    lanes = [lane for lane, is_active in enumerate(active) if is_active]
    return lanes and [(address + lanes[0] * element, (lanes[-1] + 1 - lanes[0]) * element)]


def _lanes(it, step, size):
    data = it.op0_register if it.op0_kind == OpKind.REGISTER else it.op1_register
    indices = step.lanes(it.memory_index, 8 if it.is_vsib64 else 4)
    if it.op_mask:
        active = step.mask(it.op_mask, RegisterExt.size(data) // size)
    else:
        active = [lane < 0 for lane in step.lanes(it.op2_register, size)]
    return [
        (_address(it, step, index * it.memory_index_scale), size)
        for index, is_active in zip(indices, active, strict=False)
        if is_active
    ]


def _address(it, step, more=0):
    base, index = it.memory_base, Register.NONE if it.is_vsib else it.memory_index
    offset = it.memory_displacement + more + step.value(index) * it.memory_index_scale
    if not it.is_ip_rel_memory_operand:
        offset += step.value(base)
    sizes = [RegisterExt.size(each) for each in (base, index) if each] or [it.memory_displ_size]
    return (offset % 256 ** sizes[0] + _segment_base(it)) % 2**64


def _segment_base(it):
    return CONSTANTS if it.segment_prefix == Register.FS else 0
