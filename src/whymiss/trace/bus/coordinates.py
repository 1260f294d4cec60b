"""Finds an address in the channel, rank, bank and row that a line of Ramulator 2 names."""

import numpy as np
from numpy.typing import NDArray

from whymiss.errors import WhymissError
from whymiss.machine import Machine
from whymiss.machine.dram import HIGHEST_BIT, LOWEST_BIT, apply_masks
from whymiss.machine.xor import eliminate
from whymiss.trace.bus.parsers import COORDINATE_BITS

Words = NDArray[np.uint64]


def addresses_at(coordinates: Words, machine: Machine) -> Words:
    """The column is ignored, since all of a row's are equally quick."""
    dram, numbers = machine.dram_or_default, _unpacked(coordinates)
    layout = dram.map
    # In the order of the map's masks.
    counts = {
        "bank": 1 << len(layout.bank),
        "group": 1 << len(layout.bank_group),
        "rank": dram.ranks,
        "channel": dram.channels,
    }
    for name, count in (counts | {"row": 1 << HIGHEST_BIT - layout.row}).items():
        if (most := int(numbers[name].max())) >= count:
            raise WhymissError(
                f"The trace uses {name} {most}, and those of {machine.name} end at {count - 1}; "
                "describe the DRAM that it was made for in a machine file."
            )
    addresses = numbers["row"] << np.uint64(layout.row)
    wrong, scale = apply_masks(layout.masks, addresses).astype(np.uint64), 1
    for name, count in counts.items():
        wrong ^= numbers[name] * np.uint64(scale)
        scale *= count

    # Each vector is some address bits below the row's, above the functions that they flip.
    width = len(layout.masks)
    singles = np.uint64(1) << np.arange(LOWEST_BIT, layout.row, dtype=np.uint64)
    flips = zip(singles.tolist(), apply_masks(layout.masks, singles).tolist(), strict=True)
    pivots, _ = eliminate((bit << width | flipped for bit, flipped in flips), (1 << width) - 1)
    for function, vector in sorted(pivots.items(), reverse=True):
        is_wrong = wrong >> np.uint64(function) & np.uint64(1)
        wrong ^= is_wrong * np.uint64(vector % (1 << width))
        addresses ^= is_wrong * np.uint64(vector >> width)
    if wrong.any():
        raise WhymissError(
            f"The address map of {machine.name} reaches no row of some bank that the trace uses; "
            "raise its `row`, or name another machine."
        )
    return addresses + np.uint64(layout.offset)


def _unpacked(coordinates: Words) -> dict[str, Words]:
    numbers = {}
    for name, bits in reversed(COORDINATE_BITS.items()):
        coordinates, numbers[name] = np.divmod(coordinates, np.uint64(1 << bits))
    return numbers
