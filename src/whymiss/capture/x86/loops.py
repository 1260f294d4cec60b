"""Finds loops of one block whose addresses all advance by fixed strides.

Such a loop records its first few iterations, which show the strides, and only counts the rest.
"""

from typing import NamedTuple

from iced_x86 import (
    Code,
    Decoder,
    Instruction,
    InstructionInfoFactory,
    OpKind,
    Register,
    Register_,
    RegisterExt,
)

from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86.accesses import (
    accesses_of,
    explicit_memory,
    written_registers,
)
from whymiss.capture.x86.assembler import Memory
from whymiss.capture.x86.steps import Flow, Step
from whymiss.capture.x86.templates import make_template
from whymiss.events.records import MAX_REPEATED, Kind

# Only 64-bit arithmetic: a narrower register could wrap around.
ADD_CONSTANT = frozenset(
    (
        *(Code.ADD_RM64_IMM8, Code.ADD_RM64_IMM32, Code.ADD_RAX_IMM32, Code.INC_RM64),
        *(Code.SUB_RM64_IMM8, Code.SUB_RM64_IMM32, Code.SUB_RAX_IMM32, Code.DEC_RM64),
    )
)
ADD_REGISTER = frozenset(
    (Code.ADD_RM64_R64, Code.ADD_R64_RM64, Code.SUB_RM64_R64, Code.SUB_R64_RM64)
)
COPY = frozenset((Code.MOV_RM64_R64, Code.MOV_R64_RM64))

_info_factory = InstructionInfoFactory()


class Loop(NamedTuple):
    body: list[Step]  # without the branch
    bare_body: list[Step]  # the same, recording nothing
    accesses: int  # in one iteration
    stay: bytes  # the branch's opcode
    leave: bytes  # and its opposite


def strided_loop(steps: list[Step], original: bytes) -> Loop | None:
    """`steps` are a block's, and `original` its code. The flags must be dead at its start."""
    *body, branch = steps
    if branch.template.flow != Flow.BRANCH or branch.operand != steps[0].pc:
        return None
    accesses = sum(len(step.template.tag_holes) for step in body)
    if not 0 < accesses <= MAX_REPEATED or not all(step.template.is_plain for step in body):
        return None
    *instructions, jump = Decoder(64, original, ip=steps[0].pc)
    if not jump.is_jcc_short_or_near or not _has_fixed_strides(instructions):
        return None

    bare_body, unmade = [], accesses
    for step, instruction in zip(body, instructions, strict=True):
        code = original[step.pc - steps[0].pc : step.next_pc - steps[0].pc]
        bare = make_template(instruction, code, recorded=False)
        bare_body.append(Step(step.pc, step.next_pc, step.operand, bare, unmade))
        unmade -= len(step.template.tag_holes)
    jump.as_near_branch()
    jump.negate_condition_code()
    return Loop(body, bare_body, accesses, branch.template.code, asm.near_opcode(jump.code))


def _has_fixed_strides(body: list[Instruction]) -> bool:
    infos = [_info_factory.info(instruction) for instruction in body]
    writes = [written_registers(info) for info in infos]
    changing = set().union(*writes)
    # At the top of the loop, all that is written is irregular unless it is only ever stepped.
    irregular: set[Register_] = set()
    for instruction, written in zip(body, writes, strict=True):
        if not _steps_itself(instruction, changing):
            irregular |= written

    for instruction, info, written in zip(body, infos, writes, strict=True):
        for access in accesses_of(instruction, info):
            terms = _address_terms(access.memory)
            if access.kind > Kind.MODIFY or terms is None or terms & irregular:
                return False
        terms = _linear_terms(instruction)
        if terms is None or terms & irregular:
            irregular |= written
        else:
            irregular -= written
    return True


def _address_terms(memory: Memory) -> set[Register_] | None:
    terms = {memory.base, memory.index} - {Register.NONE, Register.RIP}
    return terms if all(map(RegisterExt.is_gpr64, terms)) else None


def _linear_terms(instruction: Instruction) -> set[Register_] | None:
    """The registers that the result is a sum of multiples of; None if it is anything else."""
    code, destination = instruction.code, instruction.op0_register
    if instruction.op0_kind != OpKind.REGISTER:
        return None
    if code in ADD_CONSTANT:
        return {destination}
    if code == Code.LEA_R64_M:
        return _address_terms(explicit_memory(instruction))
    if instruction.op1_kind == OpKind.REGISTER and code in ADD_REGISTER | COPY:
        return {instruction.op1_register} | (set() if code in COPY else {destination})
    return None


def _steps_itself(instruction: Instruction, changing: set[Register_]) -> bool:
    """Whether it adds to a register an amount that the loop never changes."""
    destination, code = instruction.op0_register, instruction.code
    if _linear_terms(instruction) is None or code in COPY:
        return False
    if code == Code.LEA_R64_M:
        return instruction.memory_base == destination and instruction.memory_index not in changing
    return code in ADD_CONSTANT or instruction.op1_register not in changing
