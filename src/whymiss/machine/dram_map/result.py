"""A solution in words, and as part of a machine."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from whymiss.machine.description import Machine
from whymiss.machine.dram import LOWEST_BIT, MAX_BANK_MASKS, AddressMap
from whymiss.machine.dram_catalogue import spell_mask
from whymiss.machine.dram_map.solver import HUGE_BIT, Solution


def address_map(solution: Solution) -> AddressMap:
    """Timing cannot tell channels from banks, so only what does not fit counts as a channel."""
    masks = solution.masks
    return AddressMap(solution.row, channel=masks[MAX_BANK_MASKS:], bank=masks[:MAX_BANK_MASKS])


def map_lines(solution: Solution) -> str:
    """For a machine file."""
    found = address_map(solution)
    lines = ["[dram.map]", f"row = {found.row}"]
    for key, masks in ("bank", found.bank), ("channel", found.channel):
        spelled = ", ".join(f'"{spell_mask(mask)}"' for mask in masks)
        lines += [f"{key} = [{spelled}]"] * bool(masks)
    return "\n".join(lines)


def mapped(machine: Machine, solution: Solution) -> Machine:
    found = address_map(solution)
    dram = replace(machine.dram_or_default, map=found, channels=1 << len(found.channel))
    source = (
        f"The DRAM's masks were measured by `machine dram-map` for {_bits(solution)}, with a "
        f"confidence of {solution.confidence:.0%}. They include those of channels and ranks."
    )
    return replace(machine, dram=dram, sources=(*machine.sources, source))


def account(attempts: Sequence[Solution]) -> Iterator[str]:
    for each in attempts:
        pairs, conflicts, delay, noise = each.survey
        where = "Across" if each.bits > HUGE_BIT else "Within"
        yield (
            f"{where} huge pages ({_bits(each)}): of {pairs:,} pairs, the slowest took "
            f"{delay:.0f} ticks more than the rest, whose noise is {noise:.0f}."
        )
        if not each.masks:
            yield f"{each.doubt}."
            continue
        yield (
            f"{len(each.masks)} functions, or {1 << len(each.masks)} banks over all channels and "
            f"ranks. Confidence: {each.confidence:.0%}. They explain {each.explained:.0%} of the "
            f"{conflicts} slow pairs, and {each.confirmed:.0%} of the fresh pairs that they put "
            "in one bank were slow."
        )
        yield f"Bits from {each.bits} up were not seen, and may be part of any function."
    if len(attempts) == 1 and attempts[0].bits <= HUGE_BIT:
        yield "Higher bits need frame numbers, which Linux shows to root alone."
    if not attempts[-1].masks:
        yield (
            "No map is given. Try again when the computer is idle. None can be found in a virtual "
            "machine that is backed by small pages, with a number of channels that is no power of "
            "two, or where the controller closes rows at once."
        )


def _bits(solution: Solution) -> str:
    return f"address bits {LOWEST_BIT} to {solution.bits - 1}"
