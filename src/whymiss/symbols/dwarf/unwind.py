"""From a frame's registers to its caller's, by the call frame information in .eh_frame."""

import io
from bisect import bisect_right
from functools import lru_cache
from typing import Any

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.callframe import FDE, CallFrameInfo, RegisterRule
from elftools.dwarf.constants import DW_CFA

from whymiss.symbols.dwarf.expressions import STRUCTS, Context, evaluate
from whymiss.symbols.elf import Elf
from whymiss.symbols.x86.registers import CALLEE_SAVED, RIP, RSP

Rules = dict[Any, Any]  # a row of pyelftools' table: "pc", "cfa", and rules by register number


def frame_rule(elf: Elf, address: int) -> tuple[int, int] | None:
    """The register and the offset that make the CFA. None if it takes more than those."""
    try:
        rules = rules_at(elf, address)
    except ValueError:
        return None
    cfa = rules and rules["cfa"]
    return (cfa.reg, cfa.offset) if cfa and cfa.expr is None and cfa.reg in range(RIP) else None


def canonical_frame_address(elf: Elf, address: int, context: Context) -> int | None:
    rules = rules_at(elf, address)
    if rules is None:
        # Code without an entry is taken for a leaf, which is right for glibc's clone.
        register, offset = RSP, 8
    elif rules["cfa"].expr is not None:
        return evaluate(bytes(rules["cfa"].expr), context)[0].address
    else:
        register, offset = rules["cfa"].reg, rules["cfa"].offset
    base = context.registers.get(register)
    return None if base is None or offset is None else base + offset


def caller_registers(elf: Elf, address: int, context: Context) -> dict[int, int]:
    """Those that are known. There is no RIP for the outermost frame."""
    if context.cfa is None:
        return {}
    rules = rules_at(elf, address) or {RIP: RegisterRule(RegisterRule.OFFSET, -8)}
    values = {register: context.registers.get(register) for register in CALLEE_SAVED}
    values[RSP] = context.cfa
    for register, rule in rules.items():
        if not isinstance(rule, RegisterRule) or rule.type == RegisterRule.SAME_VALUE:
            continue
        saved_at = None
        if rule.type == RegisterRule.OFFSET and isinstance(rule.arg, int):
            saved_at = context.cfa + rule.arg
        elif rule.type == RegisterRule.EXPRESSION and rule.arg:
            saved_at = evaluate(bytes(rule.arg), context)[0].address
        values[register] = None if saved_at is None else context.word(saved_at)
    return {register: value for register, value in values.items() if value is not None}


def rules_at(elf: Elf, address: int) -> Rules | None:
    row = elf.unwind_entry(address)
    if not row:
        return None
    start, entry_address = row
    size, offsets, table = _decode(elf, entry_address)
    if address >= start + size or not table:
        return None
    return table[bisect_right(offsets, address - start) - 1]


@lru_cache(maxsize=4096)
def _decode(elf: Elf, entry_address: int) -> tuple[int, list[int], list[Rules]]:
    """The size of a function, and its rules with the offsets from which they hold.

    pyelftools decodes whole sections, so it is given one that holds this entry and its CIE alone.
    """
    entry = _record(elf, entry_address)
    common = _record(elf, entry_address + 4 - int.from_bytes(entry[4:8], "little"))
    section = common + entry[:4] + (len(common) + 4).to_bytes(4, "little") + entry[8:]
    information = CallFrameInfo(io.BytesIO(section), len(section), 0, STRUCTS, for_eh_frame=True)
    try:
        decoded = information.get_entries()[-1]
        assert isinstance(decoded, FDE)
        # Only exception handling needs this one, and pyelftools 0.33 cannot get past it.
        decoded.instructions = [i for i in decoded.instructions if i.opcode != DW_CFA.GNU_args_size]
        table = decoded.get_decoded().table
    except (DWARFError, ELFError, AssertionError, TypeError) as error:
        raise ValueError("a damaged unwind entry") from error
    offsets = [rules["pc"] - decoded["initial_location"] for rules in table]
    return decoded["address_range"], offsets, table


def _record(elf: Elf, address: int) -> bytes:
    return elf.read(address, 4 + int.from_bytes(elf.read(address, 4), "little"))
