# cython: annotation_typing=False, boundscheck=True, wraparound=True, cdivision=False
"""Reads a run of instructions: as far as control can flow without a jump."""

from collections import defaultdict
from collections.abc import Callable, Container

import cython
from iced_x86 import Decoder, Instruction

from whymiss.capture.x86.steps import Flow, Step, Template
from whymiss.capture.x86.templates import make_template
from whymiss.symbols.x86.decode import Likeness, generalise

MAX_INSTRUCTION_SIZE = 15
RUN_SIZE = 1024  # bytes

Maker = Callable[[Instruction, bytes], Template]

_templates: defaultdict[Maker, dict[Likeness, Template]] = defaultdict(dict)


def decode_run(
    code: bytes,
    pc: int,
    end: int,
    known: Container[int],
    volatile: bool,
    make: Maker = make_template,
    shared: Container[int] = (),
) -> list[Step]:
    """Stops before `end` and before any address in `known` or `shared`. There is at least one step.

    Code that can be rewritten is read only as far as its first store or branch.
    """
    steps: list[Step] = []
    decoder, instruction = Decoder(64, code, ip=pc), Instruction()
    decode, templates = decoder.decode_out, _templates[make]
    stop = cython.declare(cython.int, Flow.STOP)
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
        steps.append(_step(pc, next_pc, operand, template))
        pc, start = next_pc, start + size
        if template.flow == stop or pc >= end or pc in known or pc in shared:
            return steps
        if volatile and (template.stores or template.flow != Flow.NEXT):
            return steps


def _step(pc: int, next_pc: int, operand: int, template: Template) -> Step:
    """Calling the class would take longer than decoding does."""
    step = cython.declare(Step, Step.__new__(Step))
    step.pc, step.next_pc, step.operand, step.template = pc, next_pc, operand, template
    return step


def joined(steps: list[Step], template: Template, targets: Container[int]) -> list[Step]:
    """Makes one step of those in a row that have this template, unless a branch leads between."""
    result: list[Step] = []
    start = 0
    for step in steps:
        matches = step.template is template
        if start and (not matches or step.pc in targets):
            result.append(_step(start, step.pc, 0, template))
            start = 0
        if not matches:
            result.append(step)
        elif not start:
            start = step.pc
    if start:
        result.append(_step(start, steps[-1].next_pc, 0, template))
    return result


def remarkable(steps: list[Step]) -> list[Step]:
    """Those that jump backwards, or that have something to tell the user."""
    call = cython.declare(cython.int, Flow.CALL)
    return [
        step
        for step in steps
        if step.template.unseen
        or (step.template.has_target and step.operand <= step.pc and step.template.flow != call)
    ]
