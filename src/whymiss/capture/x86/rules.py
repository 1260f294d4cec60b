"""Tells the runtime how to climb the stack, in a table that it reads and whymiss alone writes."""

import contextlib

from iced_x86 import Decoder

from whymiss.capture.code_map import CodeMap, Region
from whymiss.capture.layout import RULE_ENTRIES, RULES_OFFSET, Base, Rule
from whymiss.capture.x86.templates import PUSH_RETURN_ADDRESS, make_template
from whymiss.events.records import Kind
from whymiss.events.sites import CodeAddress, Sites
from whymiss.symbols.elf import Elf
from whymiss.symbols.x86.registers import RBP, RBX, RIP, RSP

CALL_SIZES = 5, 6, 7, 3, 2, 4, 8  # the likeliest reading first
BASES = {RSP: Base.SP, RBP: Base.BP, RBX: Base.BX}
DW_OP_BREG_RBP, DW_OP_DEREF = 0x70 + RBP, 0x06


class Rules:
    def __init__(self, arena: memoryview, code_map: CodeMap, sites: Sites) -> None:
        self._table = (Rule * RULE_ENTRIES).from_buffer(arena, RULES_OFFSET)
        self._code_map = code_map
        self._sites = sites
        self._indices: dict[int, int] = {}  # by pc

    def index(self, pc: int) -> int:
        if pc not in self._indices:
            if len(self._indices) > RULE_ENTRIES * 3 // 4:
                self.forget(0, 2**64)
            index = pc % RULE_ENTRIES
            while self._table[index].pc:
                index = (index + 1) % RULE_ENTRIES
            self._table[index] = self._rule(pc)
            self._table[index].pc = pc  # last, as other threads are looking
            self._indices[pc] = index
        return self._indices[pc]

    def keep(self) -> dict[int, bytes]:
        return {index: bytes(self._table[index]) for index in self._indices.values()}

    def restore(self, kept: dict[int, bytes]) -> None:
        for index, rule in kept.items():
            self._table[index] = Rule.from_buffer_copy(rule)
            self._indices[self._table[index].pc] = index

    def forget(self, start: int, end: int) -> None:
        """All or none, since a gap would hide the entries that were placed past it."""
        if any(start < pc <= end for pc in self._indices):
            for index in self._indices.values():
                self._table[index].pc = 0
            self._indices.clear()

    def _rule(self, pc: int) -> Rule:
        rule = Rule()
        if region := self._code_map.region_at(pc - 1):
            function = region.function_at(pc - 1)
            rule.function, rule.site = function.number, self.call_site(region, pc)
            if region.elf:
                with contextlib.suppress(ValueError):  # damaged, so the climb ends here
                    _read_unwind_entry(rule, region.elf, pc - 1 - region.bias)
        return rule

    def call_site(self, region: Region, pc: int) -> int:
        """The number that recording code has for the call that ends here, or 0."""
        function = region.function_at(pc - 1)
        for size in CALL_SIZES:
            code = self._code_map.read(region, pc - size, size)
            call = Decoder(64, code, ip=pc - size).decode()
            if call.len == size and (call.is_call_near or call.is_call_near_indirect):
                holes = make_template(call, code).tag_holes
                operand = next(hole.operand for hole in holes if hole.kind == Kind.CALL)
                at = CodeAddress(region.path, call.ip - region.bias)
                flags = PUSH_RETURN_ADDRESS.flags | function.site_flags
                return self._sites.site(
                    at, operand, PUSH_RETURN_ADDRESS.size, flags, function.number
                )
        return 0


def _read_unwind_entry(rule: Rule, elf: Elf, address: int) -> None:
    from whymiss.symbols.dwarf.unwind import rules_at  # pyelftools takes 25 ms to import

    rules = rules_at(elf, address)
    if not rules or (elf.is_in_plt(address) and rules["cfa"].expr):
        rule.base, rule.offset = Base.SP, 8  # taken for a leaf
        return
    if RIP not in rules or rules[RIP].arg != -8:  # the outermost frame, or a signal's
        return
    cfa, saved = rules["cfa"], rules.get(RBP)
    match cfa.expr:
        case None:
            rule.base, rule.offset = BASES.get(cfa.reg, Base.NONE), cfa.offset
            rule.saved_bp = saved.arg if saved and isinstance(saved.arg, int) else 0
        case [first, offset, last] if (first, last) == (DW_OP_BREG_RBP, DW_OP_DEREF):
            rule.base, rule.offset = Base.BP_INDIRECT, offset - 2 * (offset & 0x40)  # an SLEB128
