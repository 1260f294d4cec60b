# cython: annotation_typing=False, wraparound=True, boundscheck=True
"""Whether the code at an address needs the flags that it finds."""

from collections.abc import Callable
from enum import Enum, auto

import cython
from iced_x86 import Decoder, FlowControl, Instruction, OpKind, RflagsBits

from whymiss.capture.x86.accesses import mnemonics

STATUS_FLAGS = (
    RflagsBits.OF | RflagsBits.SF | RflagsBits.ZF | RflagsBits.AF | RflagsBits.CF | RflagsBits.PF
)
SHIFTS = mnemonics("SHL", "SHR", "SAL", "SAR", "ROL", "ROR", "RCL", "RCR")
NEXT = cython.declare(cython.int, FlowControl.NEXT)
JUMP = cython.declare(cython.int, FlowControl.UNCONDITIONAL_BRANCH)
BRANCH = cython.declare(cython.int, FlowControl.CONDITIONAL_BRANCH)
CALL = cython.declare(cython.int, FlowControl.CALL)
INDIRECT_CALL = cython.declare(cython.int, FlowControl.INDIRECT_CALL)
MOST_INSTRUCTIONS = 64
READ_SIZE = 256
_LONGEST_INSTRUCTION = 15


class Need(Enum):
    NONE = auto()
    UNKNOWN = auto()  # control leaves for somewhere unknown first
    CERTAIN = auto()


def need_of_flags(read: Callable[[int, int], bytes], pc: int) -> Need:
    """By the ABI a call ends them, so past one only a read counts. Assembly may do that."""
    need, paths, seen = Need.NONE, [(pc, STATUS_FLAGS, False)], set()
    kept = cython.declare(cython.uint)
    flow = cython.declare(cython.int)
    at = cython.declare(cython.long)
    instruction = Instruction()
    while paths:
        pc, kept, has_called = paths.pop()
        code = read(pc, READ_SIZE)
        decode, at = Decoder(64, code, ip=pc).decode_out, 0
        while at < len(code):
            decode(instruction)
            if instruction.rflags_read & kept:
                return Need.CERTAIN
            kept &= ~_overwritten(instruction)
            if not kept or (state := (pc + at, kept)) in seen:
                break
            seen.add(state)
            if len(seen) > MOST_INSTRUCTIONS:
                return need if has_called and not paths else Need.UNKNOWN
            at += len(instruction)
            flow = instruction.flow_control
            if flow in (CALL, INDIRECT_CALL):
                has_called = True
            elif flow in (JUMP, BRANCH):
                paths.append((instruction.near_branch_target, kept, has_called))
                if flow == JUMP:
                    break
            elif flow != NEXT:
                need = need if has_called else Need.UNKNOWN
                break
            if at > READ_SIZE - _LONGEST_INSTRUCTION:
                paths.append((pc + at, kept, has_called))
                break
        else:
            need = Need.UNKNOWN
    return need


@cython.cfunc
def _overwritten(instruction: Instruction) -> int:
    """With a count of zero, a shift or a repeated comparison leaves the flags alone.

    So may an instruction after which they are undefined, but processors clear AF in logic.
    """
    if not (modified := instruction.rflags_modified):
        return 0
    is_counted = instruction.is_string_instruction or (
        instruction.mnemonic in SHIFTS
        and instruction.op_kind(instruction.op_count - 1) == OpKind.REGISTER
    )
    return 0 if is_counted else modified & ~(instruction.rflags_undefined & ~RflagsBits.AF)
