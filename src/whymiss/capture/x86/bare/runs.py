# cython: annotation_typing=False, boundscheck=True, wraparound=True, cdivision=False
"""Lays out a run of instructions as bare code.

Only its start and the heads of its loops poll, and only there can other runs come in. The taken
registers that it uses hold the program's values between instructions, so loops need not load them.
"""

from collections.abc import Callable

import cython
from iced_x86 import Code, Register_

from whymiss.capture.code_map import Function, Region
from whymiss.capture.layout import Reason
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86.bare import glue
from whymiss.capture.x86.bare.code_cache import BareCodeCache, Inlets
from whymiss.capture.x86.bare.counting import Counter, TightLoop, tight_loops
from whymiss.capture.x86.bare.flags import Need, need_of_flags
from whymiss.capture.x86.bare.shortcuts import with_shortcut
from whymiss.capture.x86.bare.templates import VERBATIM
from whymiss.capture.x86.decoding import joined
from whymiss.capture.x86.glue import SCRATCH, Test, call_runtime, spill_slot
from whymiss.capture.x86.jumps import leaves_no_flags
from whymiss.capture.x86.steps import Flow, Step
from whymiss.capture.x86.writer import Writer
from whymiss.events.records import Sync

ALIGNMENT = 32
MOST_PADDING = 20
SHORT_JUMP_SIZE = 2
SYSTEM_CALL = cython.declare(cython.int, Flow.SYSTEM_CALL)
CALL = cython.declare(cython.int, Flow.CALL)
GUARD_SIZE = len(glue.quick_guard(0).before + glue.RELOAD_RETURN_ADDRESS) + asm.DISPLACEMENT_SIZE


class BareRun(Writer):
    def __init__(
        self,
        cache: BareCodeCache,
        region: Region,
        function: Function,
        steps: list[Step],
        original: bytes,
        read: Callable[[int, int], bytes],
        counters: dict[int, Counter],
    ) -> None:
        branches = _branches(steps)
        self._before_last = steps[-2:][0].pc
        steps = joined(steps, VERBATIM, {step.operand for step in branches}.union(counters))
        super().__init__(cache, region, function, steps, original)
        self._bare = cache
        self._read = read
        self._needs: dict[int, Need] = {}
        held = sorted({register for step in steps for register in step.template.needs})
        self._reload = b"".join([asm.load(register, spill_slot(register)) for register in held])
        self._inlets = Inlets({}, {})
        self._calls: list[tuple[int, int]] = []  # (field, pc)
        self._labels: dict[int, int] = {}
        self._loops = {step.operand for step in branches if step.operand <= step.pc}
        self._starts = {steps[0].pc, *self._loops}
        self._starts |= {step.next_pc for step in steps if step.template.flow == SYSTEM_CALL}
        self._held, self._free = held, glue.SPARE if SCRATCH in held else SCRATCH
        self._counters = counters
        self._tight = tight_loops(steps, counters, held) if counters else {}
        self._within: TightLoop | None = None
        self._inner = {step.pc for step in steps}
        # A call may be shared with another run, and then the two must be retired together.
        self._shares_calls = bool(function.start) and not region.volatile
        self._extent = function.start, function.end
        if not self._shares_calls or steps[-1].next_pc > function.end:
            self._extent = function.start or steps[0].pc, steps[-1].next_pc

    def lay_out(self) -> None:
        cache, first, last = self._bare, self._steps[0], self._steps[-1]
        guard = prologue = None
        if first.pc == self._function.start or cache.is_called(first.pc):
            guard, prologue = self._emit_prologue(first.pc)
        for step in self._steps:
            if step.pc in self._starts:
                self._emit_start(step.pc)
            else:
                self._labels[step.pc] = self._here
            if step.template is VERBATIM:
                self._emit_count(step.pc)
                self._emit(step)
            elif step.pc not in cache.calls:
                self._emit_step(step)
            if (loop := self._within) and step.template.has_target and step.operand <= step.pc:
                self._code += loop.counter.store(loop.register) + self._restore(loop.register)
                self._within = None
        if last.pc in cache.calls:
            self._emit_onward(last.pc)
        elif last.template.flow != Flow.STOP:
            self._emit_onward(last.next_pc)

        for field, pc in self._calls:
            self._set_displacement(field, cache.link_call(field, pc))
        self._install(self._labels)
        cache.add_inlets(first.pc, self._inlets)
        if prologue:
            cache.add_prologue(first.pc, prologue)
        if guard:
            cache.set_first_quick_guard(first.pc, guard)

    def _emit_prologue(self, pc: int) -> tuple[int | None, int]:
        guard = None
        self._code += asm.nop(-(self._here + GUARD_SIZE) % ALIGNMENT)  # never run
        if pc == self._function.start and self._function.has_frame:
            guard = self._emit_guard(pc)
            self._code += glue.RELOAD_RETURN_ADDRESS
        prologue = self._here
        self._code += glue.PROLOGUE
        return guard, prologue

    def _emit_guard(self, pc: int) -> int:
        guard = self._here
        if self._need(pc) == Need.CERTAIN:
            self._bare.keep_flags(pc)
        self._emit_test(glue.quick_guard(pc), self._bare.first_quick_guard(pc))
        return guard

    def _need(self, pc: int) -> Need:
        if self._region.volatile:
            return Need.CERTAIN
        if pc not in self._needs:
            self._needs[pc] = need_of_flags(self._read, pc)
        return self._needs[pc]

    def _emit_start(self, pc: int) -> None:
        function, need = self._function, self._need(pc)
        is_entry = pc == function.start and function.has_frame
        keeps_flags = need == Need.CERTAIN or (
            need == Need.UNKNOWN and not is_entry and not self._region.is_in_plt(pc)
        )
        hooks = [hook for hook in function.hooks if is_entry and _matters(*hook)]
        spoils = keeps_flags or bool(hooks)
        if not spoils and pc in self._tight:
            self._emit_tight_start(pc)
            return
        reload = b"" if spoils else self._reload
        padding = -(self._here + len(reload)) % ALIGNMENT
        if pc in self._loops and padding <= MOST_PADDING:
            self._code += asm.nop(padding)

        entry = self._here
        self._code += reload
        self._labels[pc] = self._here
        check = glue.FLAGLESS_POLL if keeps_flags else glue.QUICK_POLL
        self._begin_block(pc, entry, check, self._extent[0], self._extent[1])
        if self._region.volatile:
            self._emit_verification(pc, self._bytes(pc, self._steps[-1].next_pc))
        for hook in hooks:
            call = call_runtime(hook.reason, pc, hook.argument)
            self._code += call if keeps_flags or hooks[1:] else with_shortcut(hook, call)
        if spoils:
            self._code += self._reload
        elif self._counters:
            self._emit_deadline(pc, entry)

    def _emit_tight_start(self, pc: int) -> None:
        """The loop polls only on entry and once a lap."""
        self._within = loop = self._tight[pc]
        entry = self._here
        self._code += self._reload + loop.counter.load(loop.register)
        lap = self._here
        self._code += loop.counter.store(loop.register)
        self._begin_block(pc, entry, glue.QUICK_POLL, self._extent[0], self._extent[1])
        self._emit_deadline(pc, entry)

        test = loop.end_of_lap()
        padding = asm.nop(-(self._here + SHORT_JUMP_SIZE) % ALIGNMENT)
        skipped = len(padding + test.before) + asm.DISPLACEMENT_SIZE
        self._code += asm.short_branch(Code.JMP_REL8_64, skipped) + padding
        self._labels[pc] = self._here
        self._emit_test(test, lap)

    def _emit_deadline(self, pc: int, entry: int) -> None:
        """For the first counter from here on, unless another start comes before it."""
        at = min((at for at in self._counters if at >= pc), default=0)
        if not at or self._counters[at].element or any(pc < s <= at for s in self._starts):
            return
        counter, cache = self._counters[at], self._bare
        resume = entry - cache.next_stub - len(counter.name())
        stub = cache.add_stub(counter.name() + call_runtime(Reason.DEADLINE, pc, resume=resume))
        if self._within:
            self._emit_test(counter.test(self._within.register), stub)
        else:
            self._code += counter.load(self._free)
            self._emit_test(counter.test(self._free), stub)
            self._code += self._restore(self._free)

    def _emit_count(self, pc: int) -> None:
        if not (counter := self._counters.get(pc)):
            return
        if loop := self._within:
            self._code += counter.advance(loop.register)
            self._code += counter.store(loop.register) if loop.has_exits else b""
        else:
            free = self._free
            self._code += counter.load(free) + counter.advance(free) + counter.store(free)
            self._code += self._restore(free)

    def _restore(self, register: Register_) -> bytes:
        return asm.load(register, spill_slot(register)) if register in self._held else b""

    def _emit_step(self, step: Step) -> None:
        template, code = step.template, self._code
        if template.flow == CALL and self._shares_calls:
            self._inlets.calls[step.pc] = self._here
        self._emit_count(step.pc)
        if template.has_target and template.flow == CALL:
            self._mark(step)
            self._fill_addresses(step, self._emit_branch(template.code, will_change=True))
            self._calls.append((self._here - asm.DISPLACEMENT_SIZE, step.operand))
        else:
            self._emit(step)

        if template.is_unfinished and template.flow == CALL:
            self._emit_test(Test(glue.CALL), self._bare.add_stub(glue.INDIRECT_CALLEE))
        elif template.is_unfinished:
            is_quick = leaves_no_flags(self._bytes(self._before_last, step.next_pc))
            code += glue.QUICK_JUMP if is_quick else glue.JUMP
        if template.flow == CALL:
            self._inlets.return_guards[step.next_pc] = self._emit_guard(step.next_pc)
        if template.spoils or template.flow == CALL:
            code += self._reload

    def _emit_onward(self, pc: int) -> None:
        shared = self._bare.calls.get(pc) if pc < self._function.end else None
        if shared:
            self._emit_test(Test(asm.JUMP), shared)
        else:
            self._emit_exit(asm.JUMP, pc)


def _branches(steps: list[Step]) -> list[Step]:
    return [step for step in steps if step.template.has_target and step.template.flow != CALL]


def _matters(reason: Reason, argument: int) -> bool:
    if reason == Reason.SYNC_ENTRY:
        return argument % 256 == Sync.REGION
    return reason != Reason.DETAILED_ENTRY
