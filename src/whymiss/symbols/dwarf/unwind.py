"""From a frame's registers to its caller's, by the call frame information in .eh_frame."""

from bisect import bisect_right
from functools import lru_cache

from whymiss.symbols.dwarf.call_frames import RegisterRule, Rules, Saved, Table, decode
from whymiss.symbols.dwarf.expressions import Context, evaluate
from whymiss.symbols.elf import Elf
from whymiss.symbols.x86.registers import CALLEE_SAVED, RIP, RSP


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
    return None if base is None else base + offset


def caller_registers(elf: Elf, address: int, context: Context) -> dict[int, int]:
    """Those that are known. There is no RIP for the outermost frame."""
    if context.cfa is None:
        return {}
    rules = rules_at(elf, address) or {RIP: RegisterRule(Saved.AT_OFFSET, -8)}
    values = {register: context.registers.get(register) for register in CALLEE_SAVED}
    values[RSP] = context.cfa
    for register, rule in rules.items():
        if not isinstance(rule, RegisterRule):
            continue
        saved_at = None
        if rule.how == Saved.AT_OFFSET and isinstance(rule.arg, int):
            saved_at = context.cfa + rule.arg
        elif isinstance(rule.arg, bytes):
            saved_at = evaluate(rule.arg, context)[0].address
        values[register] = None if saved_at is None else context.word(saved_at)
    return {register: value for register, value in values.items() if value is not None}


@lru_cache(maxsize=4096)
def rules_at(elf: Elf, address: int) -> Rules | None:
    row = elf.unwind_entry(address)
    if not row:
        return None
    start, entry_address = row
    size, offsets, table = _decode(elf, entry_address)
    if address >= start + size:
        return None
    return table[bisect_right(offsets, address - start) - 1]


@lru_cache(maxsize=4096)
def _decode(elf: Elf, entry_address: int) -> Table:
    entry = _record(elf, entry_address)
    return decode(_record(elf, entry_address + 4 - int.from_bytes(entry[4:8], "little")), entry)


def _record(elf: Elf, address: int) -> bytes:
    return elf.read(address, 4 + int.from_bytes(elf.read(address, 4), "little"))
