"""The bare code of one process. It adds calls and quick branches to what a code cache knows."""

from collections import defaultdict
from typing import NamedTuple

from whymiss.capture.layout import (
    ARENA,
    BACKLOG_OFFSET,
    BARE_CODE_OFFSET,
    BARE_COLD_CODE_OFFSET,
    BARE_TABLE_OFFSET,
    QUICK_TABLE_OFFSET,
    TABLE_ENTRIES,
    WATCH_TABLE_OFFSET,
)
from whymiss.capture.x86 import assembler as asm
from whymiss.capture.x86.bare import glue
from whymiss.capture.x86.code_cache import WORD_JUMP, Areas, Block, CodeCache
from whymiss.capture.x86.glue import NO_DISPLACEMENT

BARE_AREAS = Areas(BARE_TABLE_OFFSET, BARE_CODE_OFFSET, BARE_COLD_CODE_OFFSET, BACKLOG_OFFSET)


class Inlets(NamedTuple):
    """The ways into a run that pass no check, each by its pc."""

    calls: dict[int, int]
    return_guards: dict[int, int]


class KeptInlets(NamedTuple):
    """What a BareCodeCache holds besides its KeptCode."""

    quick_table: bytes
    calls: dict[int, int]
    quick: set[int]
    keeping_flags: set[int]
    prologues: dict[int, int]
    prologue_stubs: dict[int, int]
    waiting_calls: dict[int, list[int]]
    inlets: dict[int, Inlets]


class BareCodeCache(CodeCache):
    def __init__(self, arena: memoryview) -> None:
        super().__init__(arena, BARE_AREAS)
        self.calls: dict[int, int] = {}  # a second translation would confuse the first's returns
        self._miss = self.add_stub(glue.JUMP)
        self._quick_table = self._fill_table(QUICK_TABLE_OFFSET, self._miss)
        self._fill_table(WATCH_TABLE_OFFSET, self.add_stub(glue.watched_return()))
        self._quick: set[int] = set()
        self._keeping_flags: set[int] = set()  # indices of the quick table
        self._prologues: dict[int, int] = {}
        self._prologue_stubs: dict[int, int] = {}
        self._waiting_calls: defaultdict[int, list[int]] = defaultdict(list)
        self._inlets: dict[int, Inlets] = {}  # by the pc of the run

    def keep_inlets(self) -> KeptInlets:
        return KeptInlets(
            bytes(self._quick_table),
            self.calls,
            self._quick,
            self._keeping_flags,
            self._prologues,
            self._prologue_stubs,
            self._waiting_calls,
            self._inlets,
        )

    def restore_inlets(self, kept: KeptInlets) -> None:
        self._quick_table.cast("B")[:] = kept.quick_table
        self.calls, self._quick, self._keeping_flags = kept.calls, kept.quick, kept.keeping_flags
        self._prologues, self._prologue_stubs = kept.prologues, kept.prologue_stubs
        self._waiting_calls.update(kept.waiting_calls)
        self._inlets = kept.inlets

    def first_quick_guard(self, pc: int) -> int:
        return self._quick_table[pc % TABLE_ENTRIES] - ARENA

    def set_first_quick_guard(self, pc: int, guard: int) -> None:
        self._quick.add(pc)
        if pc % TABLE_ENTRIES not in self._keeping_flags:
            self._quick_table[pc % TABLE_ENTRIES] = ARENA + guard

    def keep_flags(self, pc: int) -> None:
        """No quick guard may come between a branch and this target, not even another's."""
        self._keeping_flags.add(pc % TABLE_ENTRIES)
        self._quick_table[pc % TABLE_ENTRIES] = ARENA + self._miss

    def allow_quick(self, pc: int) -> None:
        if pc not in self._quick:
            guard = self._add_guard(glue.quick_guard(pc), self.first_quick_guard(pc), pc)
            self.set_first_quick_guard(pc, guard)

    def is_called(self, pc: int) -> bool:
        return pc in self._waiting_calls

    def link_call(self, field: int, pc: int) -> int:
        """As link(), but to code that first puts the original return address in place."""
        if pc in self._prologues:
            return self._prologues[pc]
        self._waiting_calls[pc].append(field)
        if pc not in self._prologue_stubs:
            code = glue.PROLOGUE + asm.nop(-len(glue.PROLOGUE) % 8) + WORD_JUMP
            stub = self._prologue_stubs[pc] = self.add_stub(code + NO_DISPLACEMENT)
            self._retarget(stub + len(code), self.link(stub + len(code), pc))
        return self._prologue_stubs[pc]

    def add_prologue(self, pc: int, prologue: int) -> None:
        self._prologues[pc] = prologue
        for field in self._waiting_calls.pop(pc, ()):
            self._retarget(field, prologue)

    def add_inlets(self, pc: int, inlets: Inlets) -> None:
        self._inlets[pc] = inlets
        self.calls |= inlets.calls
        for return_pc, guard in inlets.return_guards.items():
            self.set_first_quick_guard(return_pc, guard)

    def _retire(self, pc: int, block: Block) -> None:
        super()._retire(pc, block)
        self._prologues.pop(pc, None)
        calls, return_guards = self._inlets.pop(pc, Inlets({}, {}))
        for call in calls:
            self.calls.pop(call, None)
        for return_pc, guard in return_guards.items():
            self._bytes[guard + glue.GUARD_TOP_BYTE] = 0x80  # which no address has
            self._quick.discard(return_pc)
