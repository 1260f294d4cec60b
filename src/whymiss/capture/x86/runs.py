# cython: annotation_typing=False, boundscheck=True, wraparound=True, infer_types=True
"""Lays out runs of instructions as blocks in the code cache.

A block may have many exits but has one entry, where it checks the ring's limit. The blocks of a
run follow one another, so that falling through costs nothing.
"""

import cython

from whymiss.capture.code_map import Function, Region
from whymiss.capture.layout import Reason
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86 import glue
from whymiss.capture.x86.code_cache import CodeCache
from whymiss.capture.x86.loops import Loop, strided_loop
from whymiss.capture.x86.steps import Flow, Step
from whymiss.capture.x86.writer import Writer
from whymiss.events.sites import Sites

MAX_BLOCK_STEPS = 128  # with 17 records each at most, within the ring's overrun
MAX_DETAILED_STEPS = 64  # with twice as many
LOOP_RECORDS = 48  # a shorter loop is quicker to read than its summary
AFTER_ENTER = Reason.ALLOCATOR_ENTRY, Reason.SYNC_ENTRY, Reason.GET_CPU_ENTRY  # hooks
SYSTEM_CALL = cython.declare(cython.int, Flow.SYSTEM_CALL)
CALL = cython.declare(cython.int, Flow.CALL)


class Run(Writer):
    def __init__(
        self,
        cache: CodeCache,
        sites: Sites,
        region: Region,
        function: Function,
        steps: list[Step],
        original: bytes,
        probes: set[int],
        computing: dict[int, int],
    ) -> None:
        """`probes` are the ends of the branches that close polling loops.

        `computing` has those of loops that touch no memory, with the cycles of an iteration.
        """
        super().__init__(cache, region, function, steps, original, sites)
        self._computing = computing
        self._probes = probes
        self._guards: list[tuple[int, int]] = []
        self._inner = self._starts = self._block_starts()

    def _block_starts(self) -> set[int]:
        steps = self._steps
        longest = MAX_DETAILED_STEPS if self._function.extras else MAX_BLOCK_STEPS
        wanted = set()
        for step in steps[::longest]:
            wanted.add(step.pc)
        for step in steps:
            has_target = step.template.has_target
            if has_target:
                wanted.add(step.operand)
            if step.template.flow >= SYSTEM_CALL or (has_target and step.operand <= step.pc):
                wanted.add(step.next_pc)
        return wanted.intersection([step.pc for step in steps])

    def lay_out(self) -> None:
        block: list[Step] = []
        for step in self._steps:
            block.append(step)
            if step is self._steps[-1] or step.next_pc in self._starts:
                self._emit_block(block)
                block = []
                if step.template.flow == CALL and step is not self._steps[-1]:
                    self._emit_guard(step.next_pc)
        if step.template.flow < CALL:
            self._emit_exit(asm.JUMP, step.next_pc)
        self._install({pc: each.entry for pc, each in self._blocks.items()})
        for pc, guard in self._guards:
            self._cache.set_first_guard(pc, guard)

    def _emit_guard(self, pc: int) -> None:
        """A return site is sure to need one, and nothing falls into it."""
        self._guards.append((pc, self._here))
        self._emit_test(glue.guard(pc), self._cache.first_guard(pc))

    def _emit_block(self, steps: list[Step]) -> None:
        first, last = steps[0], steps[-1]
        pc, end_pc, entry = first.pc, last.next_pc, self._here
        flags_live = self._region.volatile or _flags_live(steps)
        check = glue.FLAGLESS_LIMIT_CHECK if flags_live else glue.QUICK_LIMIT_CHECK
        self._begin_block(pc, entry, check, pc, end_pc)
        if self._region.volatile:
            self._emit_verification(pc, self._bytes(pc, end_pc))
        if pc == self._function.start:
            self._emit_function_entry(pc)
        may_summarise = (
            last.operand == pc
            and not flags_live
            and not self._function.is_openmp
            and end_pc not in self._probes
            and pc != self._replaced
        )
        if may_summarise and (loop := strided_loop(steps, self._bytes(pc, end_pc))):
            self._emit_loop(loop, entry, end_pc)
        else:
            self._emit_steps(steps)

    def _emit_loop(self, loop: Loop, entry: int, exit_pc: int) -> None:
        self._code += glue.plan_records(max(LOOP_RECORDS, 2 * loop.accesses))
        recording = self._here
        self._emit_steps(loop.body)
        self._emit_exit(loop.leave, exit_pc)
        self._emit_test(glue.WHILE_RECORDING, recording)

        self._code += glue.begin_repeat(loop.accesses)
        counting = self._here
        self._emit_test(glue.QUICK_LIMIT_CHECK, entry)
        self._code += glue.count_repeat(loop.accesses)
        self._emit_steps(loop.bare_body)
        self._emit_test(glue.Test(loop.stay), counting)

    def _emit_function_entry(self, pc: int) -> None:
        function = self._function
        before, after = b"", b""
        for reason, argument in function.hooks:
            if reason not in AFTER_ENTER:
                before += glue.call_runtime(reason, pc, argument)
            else:
                after += glue.call_runtime(reason, pc, argument)
        if function.has_frame:
            self._code += before + glue.enter_function(function.number) + after

    def _emit_steps(self, steps: list[Step]) -> None:
        has_extras = bool(self._probes or self._computing or self._function.is_openmp)
        for step in steps:
            if has_extras:
                self._emit_before(step)
            self._emit(step)

    def _emit_before(self, step: Step) -> None:
        if step.next_pc in self._probes:
            self._code += glue.call_runtime(Reason.SPIN_PROBE, step.pc)
        if step.next_pc in self._computing:
            self._code += glue.count_computing(self._computing[step.next_pc])
        if step.template.is_atomic and self._function.is_openmp:
            self._code += glue.call_runtime(Reason.ATOMIC, step.pc)


def _flags_live(steps: list[Step]) -> bool:
    for step in steps:
        if step.template.flags_live is not None:
            return step.template.flags_live
    return True
