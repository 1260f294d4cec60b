# cython: annotation_typing=False, boundscheck=True, wraparound=True, cdivision=False
"""What both translations need to write a run of instructions into a code cache."""

from collections.abc import Container

import cython

from whymiss.capture.code_map import Function, Region
from whymiss.capture.layout import ORIGINAL, Reason
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86 import glue
from whymiss.capture.x86.code_cache import MARK, Block, CodeCache
from whymiss.capture.x86.fragment import Address, TagHole
from whymiss.capture.x86.steps import Flow, Step
from whymiss.events import records
from whymiss.events.sites import CodeAddress, Sites

WORD = cython.declare(cython.long, 8)
DISPLACEMENT_SIZE = cython.declare(cython.long, asm.DISPLACEMENT_SIZE)
KIND_BITS = cython.declare(cython.long, records.KIND_BITS)
DETAIL_BITS = cython.declare(cython.long, records.DETAIL_BITS)

OWN = cython.declare(cython.int, Address.OWN)
NEXT = cython.declare(cython.int, Address.NEXT)

_new = tuple.__new__
_pack_mark = MARK.pack
_FLUSH = Reason.FLUSH


class Writer:
    def __init__(
        self,
        cache: CodeCache,
        region: Region,
        function: Function,
        steps: list[Step],
        original: bytes,
        sites: Sites | None = None,
    ) -> None:
        """Only code that records needs `sites`."""
        self._sites = sites
        self._inner: Container[int] = ()  # the addresses that its branches reach without a link
        self._cache = cache
        self._region = region
        self._function = function
        self._steps = steps
        self._original = original
        self._first_pc = steps[0].pc
        self._origin = cache.hot_end
        self._code = bytearray()
        self._blocks: dict[int, Block] = {}
        self._exits: list[tuple[int, int]] = []  # (field, pc)
        self._marks = bytearray()
        self._replaced = None
        for hook in function.hooks:
            if hook.reason == Reason.REPLACED_ENTRY:
                self._replaced = function.start

    @property
    def _here(self) -> int:
        return self._origin + len(self._code)

    def _bytes(self, pc: int, end_pc: int) -> bytes:
        return self._original[pc - self._first_pc : end_pc - self._first_pc]

    def _emit(self, step: Step) -> None:
        """Its template, with the holes filled. One without code stands for the original bytes."""
        template = step.template
        self._mark(step)
        if template.has_target:
            start = self._emit_exit(template.code, self._jump_target(step))
        else:
            start = len(self._code)
            self._code += template.code or self._bytes(step.pc, step.next_pc)
        self._fill_addresses(step, start)
        if template.tag_holes:
            self._fill_tags(step, start)

    def _mark(self, step: Step) -> None:
        template, pc = step.template, step.pc
        self._marks += _pack_mark(
            self._origin + len(self._code),
            template.spilled,
            template.lent_from,
            pc,
            step.next_pc - pc,
            step.counted_ahead,
            not template.code,
        )

    def _fill(self, at: int, value: int, size: int) -> None:
        for index in range(size):
            self._code[at + index] = value >> 8 * index & 0xFF

    def _fill_addresses(self, step: Step, start: int) -> None:
        for offset, address in step.template.address_holes:
            other = step.next_pc if address == NEXT else step.operand
            self._fill(start + offset, step.pc if address == OWN else other, WORD)

    def _fill_tags(self, step: Step, start: int) -> None:
        at = _new(CodeAddress, (self._region.path, step.pc - self._region.bias))
        for hole in step.template.tag_holes:
            self._fill(start + hole.offset, self._site(at, hole) << KIND_BITS | hole.kind, 4)
        for hole in step.template.detail_holes:
            number = self._site(at, hole) << DETAIL_BITS
            self._fill(start + hole.offset, number << KIND_BITS | hole.kind, 4)

    def _site(self, at: CodeAddress, hole: TagHole) -> int:
        assert self._sites
        flags = hole.flags | self._function.site_flags
        return self._sites.site(at, hole.operand, hole.size, flags, self._function.number)

    def _emit_test(self, test: glue.Test, destination: int) -> None:
        self._code += test.before
        self._code += glue.NO_DISPLACEMENT
        self._set_displacement(self._origin + len(self._code) - DISPLACEMENT_SIZE, destination)
        self._code += test.after

    def _begin_block(
        self, pc: int, entry: int, check: glue.LimitCheck, start_pc: int, end_pc: int
    ) -> None:
        """It is retired when any code between the last two addresses changes."""
        cache = self._cache
        stub = cache.add_stub(glue.call_runtime(_FLUSH, pc, 0, entry - cache.next_stub))
        limit_field = self._origin + len(self._code) + check.limit_field
        self._blocks[pc] = _new(Block, (entry, limit_field, stub, start_pc, end_pc))
        self._emit_test(check, stub)

    def _emit_verification(self, pc: int, original: bytes) -> None:
        size = len(original)
        stale = self._cache.add_stub(glue.call_runtime(Reason.STALE, pc, size))
        width = 4 if size >= 4 else 1
        for at in [*range(0, size - width, width), size - width]:
            self._emit_test(glue.verify(pc + at, original[at : at + width]), stale)

    def _jump_target(self, step: Step) -> int:
        """A loop that goes back to the start of a replaced function is no new call."""
        if self._replaced is None:
            return step.operand
        stays = step.operand == self._replaced and step.template.flow != Flow.CALL
        return step.operand + ORIGINAL if stays else step.operand

    def _emit_exit(self, branch: bytes, pc: int) -> int:
        start = self._emit_branch(branch, pc not in self._inner and pc not in self._cache.blocks)
        self._exits.append((self._origin + start + len(branch), pc))
        return start

    def _emit_branch(self, branch: bytes, will_change: bool) -> int:
        """Returns where the branch starts. A displacement that will change is kept in one word."""
        code = self._code
        into_word = (self._origin + len(code) + len(branch)) % WORD
        if will_change and into_word > WORD - DISPLACEMENT_SIZE:
            code += asm.nop(WORD - into_word)
        start = len(code)
        code += branch
        code += glue.NO_DISPLACEMENT
        return start

    def _set_displacement(self, field: int, destination: int) -> None:
        distance = destination - field - DISPLACEMENT_SIZE
        self._fill(field - self._origin, distance, DISPLACEMENT_SIZE)

    def _install(self, labels: dict[int, int]) -> None:
        cache = self._cache
        for field, pc in self._exits:
            self._set_displacement(field, labels.get(pc) or cache.link(field, pc))
        cache.add_code(self._code, self._marks)
        for pc, block in self._blocks.items():
            cache.add_block(pc, block)
