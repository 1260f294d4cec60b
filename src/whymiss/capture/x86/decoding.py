# cython: annotation_typing=False, boundscheck=True, wraparound=True, cdivision=False
"""Reads a run of instructions: as far as control can flow without a jump."""

from collections import defaultdict
from collections.abc import Callable, Container
from typing import NamedTuple

import cython
from iced_x86 import Decoder, Instruction

from whymiss.capture.x86.templates import Flow, Template, make_template
from whymiss.symbols.x86.decode import Likeness, generalise

MAX_INSTRUCTION_SIZE = 15
RUN_SIZE = 1024  # bytes

Maker = Callable[[Instruction, bytes], Template]

_templates: defaultdict[Maker, dict[Likeness, Template]] = defaultdict(dict)
_new = tuple.__new__  # a named tuple's own constructor takes longer than decoding does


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
    decoder, instruction = Decoder(64, code, ip=pc), Instruction()
    decode, templates = decoder.decode_out, _templates[make]
    stop = Flow.STOP
    start = cython.declare(cython.long, 0)
    while True:
        decode(instruction)
        size, operand = len(instruction), 0
        encoding = code[start : start + size]
        template = templates.get(encoding)
        if template is None:
            if steps and instruction.is_invalid:  # perhaps data, after a call that never returns
                return steps
            key, operand = generalise(decoder, instruction, encoding)
            key = instruction.code if instruction.is_invalid else key
            template = templates.get(key)
            if template is None:
                template = templates[key] = make(instruction, encoding)
        next_pc = pc + size
        steps.append(_new(Step, (pc, next_pc, operand, template, 0)))
        pc, start = next_pc, start + size
        if template.flow is stop or pc >= end or pc in known:
            return steps
        if volatile and (template.stores or template.flow != Flow.NEXT):
            return steps


def joined(steps: list[Step], template: Template, targets: Container[int]) -> list[Step]:
    """Makes one step of those in a row that have this template, unless a branch leads between."""
    result: list[Step] = []
    start = None
    for step in steps:
        matches = step.template is template
        if start and (not matches or step.pc in targets):
            result.append(_new(Step, (start, step.pc, 0, template, 0)))
            start = None
        if not matches:
            result.append(step)
        elif not start:
            start = step.pc
    if start:
        result.append(_new(Step, (start, steps[-1].next_pc, 0, template, 0)))
    return result
