"""Translates the code of one process on demand, and traces faults back to it."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from whymiss.capture.choices import Extra
from whymiss.capture.code_map import CodeMap, Region
from whymiss.capture.layout import ARENA, BARE_CODE_OFFSET, Header
from whymiss.capture.witnesses import Witnesses
from whymiss.capture.x86.bare.code_cache import BareCodeCache, KeptInlets
from whymiss.capture.x86.bare.counting import choose_counters
from whymiss.capture.x86.bare.flags import Need, need_of_flags
from whymiss.capture.x86.bare.runs import BareRun
from whymiss.capture.x86.bare.templates import make_bare_template, make_verbatim_or_bare
from whymiss.capture.x86.code_cache import CodeCache, KeptCode
from whymiss.capture.x86.decoding import (
    MAX_INSTRUCTION_SIZE,
    RUN_SIZE,
    Maker,
    decode_run,
    remarkable,
)
from whymiss.capture.x86.polling import MAX_POLLING_SIZE, only_polls
from whymiss.capture.x86.rules import Rules
from whymiss.capture.x86.runs import Run
from whymiss.capture.x86.steps import Step
from whymiss.capture.x86.templates import TAKEN, make_template
from whymiss.events.sites import CodeAddress, SiteFlag, Sites
from whymiss.symbols.x86.computing import LONGEST_LOOP, iteration_cycles, path_without_accesses

READ_SIZE = RUN_SIZE + MAX_INSTRUCTION_SIZE


class FaultPoint(NamedTuple):
    pc: int
    next_pc: int
    spilled: int  # a mask of the registers whose values are in the context
    counted_ahead: int


class KeptTranslations(NamedTuple):
    recording: KeptCode
    bare: tuple[KeptCode, KeptInlets] | None
    rules: dict[int, bytes]


class Translator:
    def __init__(
        self,
        arena: memoryview,
        code_map: CodeMap,
        sites: Sites,
        notes: set[str],
        witnesses: Witnesses | None,
    ) -> None:
        self.rules = Rules(arena, code_map, sites)
        self._arena = arena
        self._cache = CodeCache(arena)
        self._bare: BareCodeCache | None = None  # most programs are measured throughout
        self._code_map = code_map
        self._sites = sites
        self._notes = notes
        self._witnesses = witnesses
        self.has_noted = False  # whether translating has had something to tell the user

    @property
    def code_size(self) -> int:
        return self._cache.size + (self._bare.size if self._bare else 0)

    def translate(self, pc: int, indirect: bool, bare: bool = False) -> int:
        """The address of the translation, or 0 if `pc` is not in executable memory."""
        cache = self._bare_cache() if bare else self._cache
        if pc not in cache.blocks:
            region = self._code_map.region_at(pc)
            original = self._code_map.read(region, pc, READ_SIZE) if region else b""
            if not region or not original:  # a process that has just been killed reads as empty
                return 0
            (self._translate_bare_run if bare else self._translate_run)(pc, region, original)
        if indirect:
            cache.allow_indirect(pc)
        if indirect and bare:
            self._allow_quick(pc)
        return ARENA + cache.blocks[pc].entry

    def keep(self) -> KeptTranslations:
        bare = (self._bare.keep(), self._bare.keep_inlets()) if self._bare else None
        return KeptTranslations(self._cache.keep(), bare, self.rules.keep())

    def restore(self, kept: KeptTranslations) -> None:
        self._cache.restore(kept.recording)
        self.rules.restore(kept.rules)
        if kept.bare:
            self._bare_cache().restore(kept.bare[0])
            self._bare_cache().restore_inlets(kept.bare[1])

    def forget(self, start: int, size: int) -> None:
        for each in self._code_map, self._cache, self._bare, self.rules:
            if each:
                each.forget(start, start + size)

    def fault_point(self, address: int) -> FaultPoint:
        place = address - ARENA
        cache = self._bare_cache() if place >= BARE_CODE_OFFSET else self._cache
        mark = cache.mark_at(place)
        pc, next_pc, offset = mark.pc, mark.pc + mark.size, place - mark.place
        if mark.is_verbatim:  # a trap is traced from the last byte of its instruction
            pc, next_pc = min(pc + offset, next_pc - 1), min(pc + offset + 1, next_pc)
        spilled = mark.spilled if offset >= mark.lent_from else TAKEN
        return FaultPoint(pc, next_pc, spilled, mark.counted_ahead)

    def touching_site(self, address: int, top_of_stack: int) -> int:
        """The site to charge for a page fault in the code cache. It has no size of its own."""
        pc = self.fault_point(address).pc
        if not (region := self._code_map.region_at(pc)):
            return 0
        function = region.function_at(pc)
        if function.site_flags & SiteFlag.CHARGE_CALLER:  # such functions push nothing
            caller = self._code_map.region_at(top_of_stack - 1)
            if caller and (site := self.rules.call_site(caller, top_of_stack)):
                return site
        return self._sites.site(
            CodeAddress(region.path, pc - region.bias), 0, 0, 0, function.number
        )

    def _bare_cache(self) -> BareCodeCache:
        if not self._bare:
            self._bare = BareCodeCache(self._arena)
            Header.from_buffer(self._arena).has_bare_code = True
        return self._bare

    def _allow_quick(self, pc: int) -> None:
        cache, region = self._bare_cache(), self._code_map.region_at(pc)
        if region and not region.volatile:
            need = need_of_flags(self._reader(region, pc, b""), pc)
            if need == Need.CERTAIN:
                cache.keep_flags(pc)
            elif need == Need.NONE or pc == region.function_at(pc).start:
                cache.allow_quick(pc)

    def _reader(self, region: Region, start: int, known: bytes) -> Callable[[int, int], bytes]:
        def read(pc: int, size: int) -> bytes:
            if start <= pc <= start + len(known) - size:
                return known[pc - start : pc - start + size]
            return self._code_map.read(region, pc, size) if region.start <= pc else b""

        return read

    def _translate_bare_run(self, pc: int, region: Region, original: bytes) -> None:
        cache, function = self._bare_cache(), region.function_at(pc)
        end = pc if pc in cache.calls else min(function.end, pc + RUN_SIZE)
        make = make_bare_template if region.volatile else make_verbatim_or_bare
        steps = decode_run(original, pc, end, cache.blocks, region.volatile, make, cache.calls)
        read = self._reader(region, pc, original)
        witnesses = self._witnesses
        counters = (
            choose_counters(witnesses, region, function, steps, original) if witnesses else {}
        )
        BareRun(cache, region, function, steps, original, read, counters).lay_out()

    def _translate_run(self, pc: int, region: Region, original: bytes) -> None:
        function = region.function_at(pc)
        end = min(function.end, pc + RUN_SIZE)
        steps = decode_run(
            original, pc, end, self._cache.blocks, region.volatile, _maker(function.extras)
        )
        probes, computing = set(), {}
        for step in remarkable(steps):
            if step.template.unseen:
                self._notes.add(step.template.unseen)
                self.has_noted = True
                continue
            target, next_pc = step.operand, step.next_pc
            read = partial(self._reader(region, pc, original), target)
            if 0 < step.pc - target <= MAX_POLLING_SIZE and only_polls(read(step.pc - target)):
                probes.add(next_pc)
            if (
                target >= max(function.start, next_pc - LONGEST_LOOP)
                and not _begins_with_access(steps, target)
                and (path := path_without_accesses(read(next_pc - target), target))
            ):
                computing[next_pc] = iteration_cycles(path)
        run = Run(self._cache, self._sites, region, function, steps, original, probes, computing)
        run.lay_out()


@cache
def _maker(extras: Extra) -> Maker:
    return partial(make_template, extras=extras)


def _begins_with_access(steps: list[Step], pc: int) -> bool:
    """Whether memory is touched before any branch, which spares most loops a closer look."""
    for step in steps:
        if step.pc >= pc >= steps[0].pc and (step.template.tag_holes or step.template.has_target):
            return bool(step.template.tag_holes)
    return False
