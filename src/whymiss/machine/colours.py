"""Page colours: the bits of a frame's address that decide which banks or cache sets it can use.

Each mask gives one bit of the colour, lowest first. Pages of different colours share no bank or
set, and neighbouring colours are best kept in the same hands.
"""

from whymiss.machine.description import Machine
from whymiss.machine.dram import Masks
from whymiss.machine.xor import eliminate

MAX_MASKS = 10
MEMORY = 1 << 41  # simulated frames lie below


def bank_colours(machine: Machine) -> Masks:
    """A function that has bits within the page counts only if others cancel them.

    Banks give the highest bits, so that a half still has every rank and bank group to overlap with.
    """
    layout = machine.dram_or_default.map
    masks = [mask % MEMORY for mask in layout.rank + layout.bank_group + layout.bank]
    _, usable = eliminate(masks, machine.page_size - 1)
    independent, _ = eliminate(usable, MEMORY - 1)
    return tuple(independent.values())


def cache_colours(machine: Machine) -> Masks:
    """Of the last cache. If its sets are no power of two, only their largest such factor counts."""
    cache = machine.caches[-1]
    span = cache.line * (cache.sets & -cache.sets)
    bits = range(max(machine.page_size, cache.line).bit_length() - 1, span.bit_length() - 1)
    return tuple(1 << bit for bit in bits[-MAX_MASKS:])
