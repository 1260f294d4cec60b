"""What both translations need to write a run of instructions into a code cache."""

from collections.abc import Container
from struct import Struct
from typing import Generic, TypeVar

from whymiss.capture.code_map import Function, Region
from whymiss.capture.layout import ORIGINAL, Reason
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86 import glue
from whymiss.capture.x86.assembler import DISPLACEMENT_SIZE
from whymiss.capture.x86.code_cache import WORD, Block, CodeCache, distance
from whymiss.capture.x86.decoding import Step
from whymiss.capture.x86.templates import Flow

AnyCache = TypeVar("AnyCache", bound=CodeCache)

fill_64 = Struct("<Q").pack_into


class Writer(Generic[AnyCache]):
    _inner: Container[int]  # the addresses that its own branches reach without a link

    def __init__(
        self,
        cache: AnyCache,
        region: Region,
        function: Function,
        steps: list[Step],
        original: bytes,
    ) -> None:
        self._cache = cache
        self._region = region
        self._function = function
        self._steps = steps
        self._original = original
        self._origin = cache.hot_end
        self._code = bytearray()
        self._blocks: dict[int, Block] = {}
        self._exits: list[tuple[int, int]] = []  # (field, pc)
        self._emitted: list[Step] = []
        self._offsets: list[int] = []  # where each of those starts in the cache
        is_replaced = any(hook.reason == Reason.REPLACED_ENTRY for hook in function.hooks)
        self._replaced = function.start if is_replaced else None

    @property
    def _here(self) -> int:
        return self._origin + len(self._code)

    def _bytes(self, pc: int, end_pc: int) -> bytes:
        start = self._steps[0].pc
        return self._original[pc - start : end_pc - start]

    def _mark(self, step: Step) -> None:
        self._emitted.append(step)
        self._offsets.append(self._here)

    def _fill_addresses(self, step: Step, start: int) -> None:
        for offset, address in step.template.address_holes:
            fill_64(self._code, start + offset, step[address])

    def _emit_test(self, test: glue.Test, destination: int) -> None:
        code = self._code
        code += test.before
        code += distance(self._origin + len(code), destination)
        code += test.after

    def _begin_block(
        self, pc: int, entry: int, check: glue.LimitCheck, start_pc: int, end_pc: int
    ) -> None:
        """It is retired when any code between the last two addresses changes."""
        cache = self._cache
        stub = cache.add_stub(glue.call_runtime(Reason.FLUSH, pc, resume=entry - cache.next_stub))
        self._blocks[pc] = Block(entry, self._here + check.limit_field, stub, start_pc, end_pc)
        self._emit_test(check, stub)

    def _emit_verification(self, pc: int, original: bytes) -> None:
        size = len(original)
        stale = self._cache.add_stub(glue.call_runtime(Reason.STALE, pc, size))
        width = 4 if size >= 4 else 1
        for at in [*range(0, size - width, width), size - width]:
            self._emit_test(glue.verify(pc + at, original[at : at + width]), stale)

    def _jump_target(self, step: Step) -> int:
        """A loop that goes back to the start of a replaced function is no new call."""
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
        code += branch + glue.NO_DISPLACEMENT
        return start

    def _set_displacement(self, field: int, destination: int) -> None:
        at = field - self._origin
        self._code[at : at + DISPLACEMENT_SIZE] = distance(field, destination)

    def _install(self, labels: dict[int, int]) -> None:
        cache = self._cache
        for field, pc in self._exits:
            self._set_displacement(field, labels.get(pc) or cache.link(field, pc))
        cache.add_code(self._code, self._emitted, self._offsets)
        for pc, block in self._blocks.items():
            cache.add_block(pc, block)
