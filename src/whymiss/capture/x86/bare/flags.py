"""Whether the code at an address needs the flags that it finds."""

from collections.abc import Callable
from enum import Enum, auto

from iced_x86 import Decoder, FlowControl, Instruction, OpKind, RflagsBits

from whymiss.capture.x86.accesses import mnemonics

STATUS_FLAGS = (
    RflagsBits.OF | RflagsBits.SF | RflagsBits.ZF | RflagsBits.AF | RflagsBits.CF | RflagsBits.PF
)
SHIFTS = mnemonics("SHL", "SHR", "SAL", "SAR", "ROL", "ROR", "RCL", "RCR")
CALLS = FlowControl.CALL, FlowControl.INDIRECT_CALL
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
    while paths:
        pc, kept, has_called = paths.pop()
        code = read(pc, READ_SIZE)
        end = pc + READ_SIZE - _LONGEST_INSTRUCTION
        for instruction in Decoder(64, code, ip=pc):
            flow = instruction.flow_control
            if instruction.rflags_read & kept:
                return Need.CERTAIN
            kept &= ~_overwritten(instruction)
            if not kept or (instruction.ip, kept) in seen:
                break
            seen.add((instruction.ip, kept))
            if len(seen) > MOST_INSTRUCTIONS:
                return need if has_called and not paths else Need.UNKNOWN
            has_called |= flow in CALLS
            if flow == FlowControl.UNCONDITIONAL_BRANCH:
                paths.append((instruction.near_branch_target, kept, has_called))
                break
            if flow == FlowControl.CONDITIONAL_BRANCH:
                paths.append((instruction.near_branch_target, kept, has_called))
            elif flow != FlowControl.NEXT and flow not in CALLS:
                need = need if has_called else Need.UNKNOWN
                break
            if instruction.next_ip > end:
                paths.append((instruction.next_ip, kept, has_called))
                break
        else:
            need = Need.UNKNOWN
    return need


def _overwritten(instruction: Instruction) -> int:
    """With a count of zero, a shift or a repeated comparison leaves the flags alone."""
    last = instruction.op_count - 1
    is_counted = instruction.is_string_instruction or (
        instruction.mnemonic in SHIFTS and instruction.op_kind(last) == OpKind.REGISTER
    )
    return 0 if is_counted else instruction.rflags_modified
