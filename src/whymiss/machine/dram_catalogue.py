"""Known DRAM devices and address maps. docs/dram.md gives their sources."""

import re
from typing import NamedTuple

from whymiss.machine.dram import (
    BURST_BYTES,
    HIGHEST_BIT,
    MAX_CHANNELS,
    AddressMap,
    Dram,
    Power,
    Timing,
    generic_map,
)

DEFAULT_DEVICE = "DDR4-3200"
DEFAULT_RANKS = 2


class Device(NamedTuple):
    groups: int
    banks: int  # in a group
    row_size: int  # across a rank
    timing: Timing
    power: Power


_DDR3_POWER = Power(8, 1.35, 55, 32, 38, 157, 125, 235)
# A Timing's order: ck, burst, cl, cwl, rcd, rp, ras, rtp, wr, ccd, rrd, wtr, faw, rtrs, rfc, refi.
DEVICES = {
    "DDR3-800": Device(
        *(1, 8, 8192),
        Timing(2.5, 4, 6, 5, 6, 6, 15, 4, 6, 4, 4, 4, 4, 4, 4, 16, 1, 104, 3120),
        _DDR3_POWER,
    ),
    "DDR3-1600": Device(
        *(1, 8, 8192),
        Timing(1.25, 4, 11, 8, 11, 11, 28, 6, 12, 4, 4, 5, 5, 6, 6, 24, 1, 208, 6240),
        _DDR3_POWER,
    ),
    "DDR4-2666": Device(
        *(4, 4, 8192),
        Timing(0.75, 4, 19, 14, 19, 19, 43, 10, 20, 4, 7, 4, 7, 4, 10, 28, 1, 467, 10398),
        Power(8, 1.2, 51, 35, 46, 146, 132, 250),
    ),
    "DDR4-3200": Device(
        *(4, 4, 8192),
        Timing(0.625, 4, 22, 16, 22, 22, 52, 12, 24, 4, 8, 4, 8, 4, 12, 34, 1, 560, 12480),
        Power(8, 1.2, 57, 37, 52, 168, 150, 250),
    ),
    "DDR5-4800": Device(
        *(8, 4, 4096),
        Timing(1 / 2.4, 8, 34, 32, 34, 34, 77, 18, 72, 8, 12, 8, 12, 6, 24, 48, 2, 708, 9360),
        Power(4, 1.1, 60, 50, 55, 145, 145, 362),
    ),
}


def parse_mask(text: str) -> int:
    """From the numbers of its bits, such as "14^18" or "6..13 ^ 20"."""
    mask = 0
    for term in text.split("^"):
        match = re.fullmatch(r"\s*([0-9]{1,2})\s*(?:\.\.\s*([0-9]{1,2})\s*)?", term)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= HIGHEST_BIT:
            raise ValueError(f'bits up to {HIGHEST_BIT}, such as "14^18" or "6..13^20"')
        mask ^= (2 << int(match[2] or match[1])) - (1 << int(match[1]))
    return mask


def spell_mask(mask: int) -> str:
    return "^".join(str(bit) for bit in range(mask.bit_length()) if mask >> bit & 1)


def _map(row: int, channel: str, rank: str, groups: str, banks: str, offset: int = 0) -> AddressMap:
    first, second, third, fourth = (
        tuple(map(parse_mask, masks.split())) for masks in (channel, rank, groups, banks)
    )
    return AddressMap(row, first, second, third, fourth, offset)


MAPS = {
    "sandy-bridge": _map(18, "6", "17", "", "14^18 15^19 16^20"),
    "haswell": _map(18, "7^8^9^12^13^18^19", "16^20", "", "14^18 15^19 17^21"),
    "skylake": _map(19, "8^9^12^13^18^19", "16^20", "7^14 15^19", "17^21 18^22"),
    "coffee-lake-1rank": _map(17, "", "", "6^13 14^17", "15^18 16^19"),
    "coffee-lake-2rank": _map(18, "", "16^20", "6^13 14^18", "15^19 17^21"),
    "zen2": _map(18, "", "17..28", "14^21^25 15^18^22^26", "16^19^23^27 6..13^20^24^28", 512 << 20),
    "zen3": _map(18, "", "17..27", "9^19^23^27 8^18^22^26", "11^21^25 10^20^24", 768 << 20),
    "zen4": _map(19, "", "18", "8^21^26 9^22^27 12^23^28", "10^19^24^29 11^20^25", 2 << 30),
}


def generic_dram(device: str, channels: int, ranks: int = DEFAULT_RANKS) -> Dram:
    groups, banks, row_size, timing, power = DEVICES[device]
    return Dram(
        device, channels, generic_map(channels, ranks, groups, banks, row_size), timing, power
    )


def default_dram(bandwidth: float) -> Dram:
    """For a machine that describes none: the fewest channels that have its bandwidth."""
    timing = DEVICES[DEFAULT_DEVICE].timing
    channels = -int(-bandwidth * timing.ck * timing.burst // (BURST_BYTES * 1e9))
    return generic_dram(DEFAULT_DEVICE, min(channels, MAX_CHANNELS))
