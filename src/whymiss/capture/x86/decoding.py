"""Reads a run of instructions: as far as control can flow without a jump."""

from collections import defaultdict
from collections.abc import Callable, Container
from typing import NamedTuple

from iced_x86 import Decoder, Instruction

from whymiss.capture.x86.templates import Flow, Template, make_template

MAX_INSTRUCTION_SIZE = 15
RUN_SIZE = 1024  # bytes

Maker = Callable[[Instruction, bytes], Template]

_templates: defaultdict[Maker, dict[bytes | int, Template]] = defaultdict(dict)


class Step(NamedTuple):
    """The addresses come first, in the order that a template's holes number them."""

    pc: int
    next_pc: int
    operand: int  # the target of a direct branch, or the address of a RIP-relative operand
    template: Template
    counted_ahead: int = 0  # accesses that its loop has counted and not yet made


def decode_run(
    code: bytes,
    pc: int,
    end: int,
    known: Container[int],
    volatile: bool,
    make: Maker = make_template,
) -> list[Step]:
    """Stops before `end` and before any address in `known`. There is at least one step.

    Code that can be rewritten is read only as far as its first store or branch.
    """
    steps: list[Step] = []
    decoder = Decoder(64, code, ip=pc)
    instruction = Instruction()
    start, templates = pc, _templates[make]
    while True:
        decoder.decode_out(instruction)
        if steps and instruction.is_invalid:  # perhaps data, after a call that never returns
            return steps
        next_pc = instruction.next_ip
        key: bytes | int = code[pc - start : next_pc - start]
        operand = instruction.near_branch_target
        if operand:
            key = instruction.code
        elif instruction.is_ip_rel_memory_operand:
            operand = instruction.ip_rel_memory_address
            at = pc - start + decoder.get_constant_offsets(instruction).displacement_offset
            key = code[pc - start : at] + bytes(4) + code[at + 4 : next_pc - start]
        template = templates.get(key)
        if template is None:
            template = make(instruction, code[pc - start : next_pc - start])
            templates[key] = template
        steps.append(Step(pc, next_pc, operand, template))
        pc = next_pc
        if template.flow == Flow.STOP or pc >= end or pc in known:
            return steps
        if volatile and (template.stores or template.flow != Flow.NEXT):
            return steps
