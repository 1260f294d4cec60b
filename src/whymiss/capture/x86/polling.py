"""Finds loops that do nothing but poll memory."""

from iced_x86 import Decoder, FlowControl, InstructionInfoFactory, Register_

from whymiss.capture.x86.accesses import accesses_of, is_atomic, read_registers, written_registers
from whymiss.events.records import Kind

MAX_POLLING_SIZE = 48  # bytes
STAYS_IN_LINE = FlowControl.NEXT, FlowControl.CONDITIONAL_BRANCH

_info_factory = InstructionInfoFactory()


def only_polls(body: bytes) -> bool:
    """Whether a loop, less its last branch, carries nothing over, so that memory must end it."""
    read_first: set[Register_] = set()
    written: set[Register_] = set()
    has_accesses = False
    for instruction in Decoder(64, body):
        info = _info_factory.info(instruction)
        accesses = accesses_of(instruction, info)
        stores = any(access.kind != Kind.LOAD for access in accesses)
        if instruction.flow_control not in STAYS_IN_LINE or (
            stores and not is_atomic(instruction, accesses)
        ):
            return False
        has_accesses |= bool(accesses)
        read_first |= read_registers(info) - written
        written |= written_registers(info)
        if read_first & written:
            return False
    return has_accesses
