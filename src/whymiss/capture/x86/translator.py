"""Translates the code of one process on demand, and traces faults back to it."""

from array import array
from bisect import bisect_right
from functools import partial
from typing import NamedTuple

from whymiss.capture.code_map import CodeMap, Region
from whymiss.capture.layout import ARENA, HOT_CODE_OFFSET
from whymiss.capture.x86.code_cache import CodeCache
from whymiss.capture.x86.decoding import MAX_INSTRUCTION_SIZE, RUN_SIZE, Step, decode_run
from whymiss.capture.x86.polling import MAX_POLLING_SIZE, only_polls
from whymiss.capture.x86.runs import Run
from whymiss.capture.x86.templates import TAKEN, Flow
from whymiss.events.sites import Sites
from whymiss.symbols.x86.computing import LONGEST_LOOP, iteration_cycles, path_without_accesses

READ_SIZE = RUN_SIZE + MAX_INSTRUCTION_SIZE


class FaultPoint(NamedTuple):
    pc: int
    next_pc: int
    spilled: int  # a mask of the registers whose values are in the context
    counted_ahead: int


class Translator:
    def __init__(self, arena: memoryview, code_map: CodeMap, sites: Sites, notes: set[str]) -> None:
        self._cache = CodeCache(arena)
        self._code_map = code_map
        self._sites = sites
        self._notes = notes
        # Where each instruction's translation starts, to trace faults back.
        self._step_offsets = array("I")
        self._steps: list[Step] = []

    @property
    def code_size(self) -> int:
        return self._cache.hot_end - HOT_CODE_OFFSET

    def translate(self, pc: int, indirect: bool) -> int:
        """The address of the translation, or 0 if `pc` is not in executable memory."""
        cache = self._cache
        if pc not in cache.blocks:
            region = self._code_map.region_at(pc)
            original = self._code_map.read(region, pc, READ_SIZE) if region else b""
            if not region or not original:  # a process that has just been killed reads as empty
                return 0
            self._translate_run(pc, region, original)
        if indirect:
            cache.allow_indirect(pc)
        return ARENA + cache.blocks[pc].entry

    def forget(self, start: int, size: int) -> None:
        self._code_map.forget(start, start + size)
        self._cache.forget(start, start + size)

    def fault_point(self, address: int) -> FaultPoint:
        index = bisect_right(self._step_offsets, address - ARENA) - 1
        pc, next_pc, _, template, counted_ahead = self._steps[index]
        has_lent = address - ARENA - self._step_offsets[index] >= template.lent_from
        return FaultPoint(pc, next_pc, template.spilled if has_lent else TAKEN, counted_ahead)

    def _translate_run(self, pc: int, region: Region, original: bytes) -> None:
        function = region.function_at(pc)
        end = min(function.end, pc + RUN_SIZE)
        steps = decode_run(original, pc, end, self._cache.blocks, region.volatile, function.extras)
        self._notes.update(step.template.unseen for step in steps if step.template.unseen)
        read = partial(self._code_map.read, region)
        probes = {
            next_pc
            for pc, next_pc, target, template, _ in steps
            if template.has_target
            and 0 < pc - target <= MAX_POLLING_SIZE
            and template.flow != Flow.CALL
            and only_polls(read(target, pc - target))
        }
        computing = {
            next_pc: iteration_cycles(path)
            for pc, next_pc, target, template, _ in steps
            if template.has_target
            and max(function.start, next_pc - LONGEST_LOOP) <= target <= pc
            and template.flow != Flow.CALL
            and not _begins_with_access(steps, target)
            and (path := path_without_accesses(read(target, next_pc - target), target))
        }
        run = Run(self._cache, self._sites, region, function, steps, original, probes, computing)
        run.lay_out()
        self._step_offsets.extend(run.offsets)
        self._steps += run.emitted


def _begins_with_access(steps: list[Step], pc: int) -> bool:
    """Whether memory is touched before any branch, which spares most loops a closer look."""
    for step in steps:
        if step.pc >= pc >= steps[0].pc and (step.template.tag_holes or step.template.has_target):
            return bool(step.template.tag_holes)
    return False
