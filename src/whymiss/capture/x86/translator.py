"""Lays out runs of instructions as blocks in the code cache.

A block may have many exits but has one entry, where it checks the ring's limit. The blocks of a
run follow one another, so that falling through costs nothing.
"""

from array import array
from bisect import bisect_right
from struct import Struct
from typing import NamedTuple

from whymiss.capture.code_map import CodeMap, Function, Region
from whymiss.capture.layout import ARENA, HOT_CODE_OFFSET, Reason
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86 import glue
from whymiss.capture.x86.assembler import DISPLACEMENT_SIZE, Memory
from whymiss.capture.x86.code_cache import WORD, Block, CodeCache, distance
from whymiss.capture.x86.decoding import MAX_INSTRUCTION_SIZE, RUN_SIZE, Step, decode_run
from whymiss.capture.x86.templates import Flow
from whymiss.events.records import KIND_BITS, RECORD_SIZE, TAG_OFFSET, Kind, tag
from whymiss.events.sites import CodeAddress, Sites

MAX_BLOCK_STEPS = 64  # with 17 records each at most, well within the ring's overrun

_fill_32 = Struct("<I").pack_into
_fill_64 = Struct("<Q").pack_into

_STORE_STACK_POINTER = asm.store(Memory(glue.CURSOR), glue.RSP)
_STORE_TAG = asm.store_immediate_32(Memory(glue.CURSOR, TAG_OFFSET), 0)[:-4]
_ADVANCE = asm.add(glue.CURSOR, RECORD_SIZE)


class FaultPoint(NamedTuple):
    pc: int
    next_pc: int
    spilled: int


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
            if not region:
                return 0
            self._translate_run(pc, region)
        if indirect:
            cache.allow_indirect(pc)
        return ARENA + cache.blocks[pc].entry

    def forget(self, start: int, size: int) -> None:
        self._code_map.forget(start, start + size)
        self._cache.forget(start, start + size)

    def fault_point(self, address: int) -> FaultPoint:
        step = self._steps[bisect_right(self._step_offsets, address - ARENA) - 1]
        return FaultPoint(step.pc, step.next_pc, step.template.spilled)

    def _translate_run(self, pc: int, region: Region) -> None:
        function = region.function_at(pc)
        original = self._code_map.read(region, pc, RUN_SIZE + MAX_INSTRUCTION_SIZE)
        end = min(function.end, pc + RUN_SIZE)
        steps = decode_run(original, pc, end, self._cache.blocks, region.volatile)
        self._notes.update(step.template.unseen for step in steps if step.template.unseen)
        run = _Run(self._cache, self._sites, region, function, steps)
        self._step_offsets.extend(run.lay_out(original))
        self._steps += steps


class _Run:
    def __init__(
        self, cache: CodeCache, sites: Sites, region: Region, function: Function, steps: list[Step]
    ) -> None:
        self._cache = cache
        self._sites = sites
        self._region = region
        self._function = function
        self._steps = steps
        self._origin = cache.hot_end
        self._code = bytearray()
        self._blocks: dict[int, Block] = {}
        self._guards: list[tuple[int, int]] = []
        self._exits: list[tuple[int, int]] = []  # (field, pc)
        self._offsets: list[int] = []
        self._starts = self._block_starts()

    def _block_starts(self) -> set[int]:
        steps = self._steps
        starts = {step.pc for step in steps[::MAX_BLOCK_STEPS]}
        for _, next_pc, target, template in steps:
            if template.has_target:
                starts.add(target)
            if template.flow >= Flow.SYSTEM_CALL:
                starts.add(next_pc)
        return starts.intersection([step.pc for step in steps])

    def lay_out(self, original: bytes) -> list[int]:
        """Returns where each step starts in the cache."""
        steps = self._steps
        firsts = [index for index, step in enumerate(steps) if step.pc in self._starts]
        for first, end in zip(firsts, [*firsts[1:], len(steps)], strict=True):
            is_return_site = first > 0 and steps[first - 1].template.flow == Flow.CALL
            self._begin_block(steps[first:end], is_return_site, original)
            self._emit_steps(steps[first:end])
        if steps[-1].template.flow < Flow.CALL:
            self._emit_exit(asm.JUMP, steps[-1].next_pc)
        self._install()
        return self._offsets

    def _emit_test(self, test: glue.Test, destination: int) -> None:
        code = self._code
        code += test.before
        code += distance(self._origin + len(code), destination)
        code += test.after

    def _begin_block(self, steps: list[Step], is_return_site: bool, original: bytes) -> None:
        cache, pc, end_pc = self._cache, steps[0].pc, steps[-1].next_pc
        if is_return_site:
            self._guards.append((pc, self._origin + len(self._code)))
            self._emit_test(glue.guard(pc), cache.first_guard(pc))

        entry = self._origin + len(self._code)
        flags_live = self._region.volatile or _flags_live(steps)
        check = glue.FLAGLESS_LIMIT_CHECK if flags_live else glue.QUICK_LIMIT_CHECK
        stub = cache.add_stub(glue.call_runtime(Reason.FLUSH, pc, resume=entry - cache.next_stub))
        self._emit_test(check, stub)
        self._blocks[pc] = Block(entry, entry + check.limit_field, stub, end_pc)

        if self._region.volatile:
            start = pc - self._steps[0].pc
            self._emit_verification(pc, original[start : start + end_pc - pc])
        if pc == self._function.start:
            self._emit_function_entry(pc)

    def _emit_verification(self, pc: int, original: bytes) -> None:
        size = len(original)
        stale = self._cache.add_stub(glue.call_runtime(Reason.STALE, pc, size))
        width = 4 if size >= 4 else 1
        for at in [*range(0, size - width, width), size - width]:
            self._emit_test(glue.verify(pc + at, original[at : at + width]), stale)

    def _emit_function_entry(self, pc: int) -> None:
        function = self._function
        if function.has_frame:
            enter = tag(Kind.ENTER, function.number).to_bytes(4, "little")
            self._code += _STORE_STACK_POINTER + _STORE_TAG + enter + _ADVANCE
        if function.allocator is not None:
            self._code += glue.call_runtime(Reason.ALLOCATOR_ENTRY, pc, function.allocator)

    def _emit_steps(self, steps: list[Step]) -> None:
        code, origin, mark = self._code, self._origin, self._offsets.append
        number_site = self._sites.site
        path, bias = self._region.path, self._region.bias
        function, function_flags = self._function.number, self._function.site_flags
        for step in steps:
            template = step.template
            mark(origin + len(code))
            if template.has_target:
                start = self._emit_exit(template.code, step.operand)
            else:
                start = len(code)
                code += template.code
            for offset, address in template.address_holes:
                _fill_64(code, start + offset, step[address])
            for offset, operand, kind, size, flags in template.tag_holes:
                at = CodeAddress(path, step.pc - bias)
                site = number_site(at, operand, size, flags | function_flags, function)
                _fill_32(code, start + offset, site << KIND_BITS | kind)

    def _emit_exit(self, branch: bytes, pc: int) -> int:
        """Returns where the branch starts. A displacement that will change is kept in one word."""
        code = self._code
        into_word = (self._origin + len(code) + len(branch)) % WORD
        will_change = pc not in self._starts and pc not in self._cache.blocks
        if will_change and into_word > WORD - DISPLACEMENT_SIZE:
            code += asm.nop(WORD - into_word)
        start = len(code)
        code += branch
        self._exits.append((self._origin + len(code), pc))
        code += glue.NO_DISPLACEMENT
        return start

    def _install(self) -> None:
        cache, code = self._cache, self._code
        for field, pc in self._exits:
            block = self._blocks.get(pc)
            at = field - self._origin
            destination = block.entry if block else cache.link(field, pc)
            code[at : at + DISPLACEMENT_SIZE] = distance(field, destination)
        cache.add_code(code)
        for pc, block in self._blocks.items():
            cache.add_block(pc, block)
        for pc, guard in self._guards:
            cache.set_first_guard(pc, guard)


def _flags_live(steps: list[Step]) -> bool:
    for step in steps:
        if step.template.flags_live is not None:
            return step.template.flags_live
    return True
