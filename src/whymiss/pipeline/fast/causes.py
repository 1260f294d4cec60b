"""Divides estimated misses among their causes."""

import numpy as np

from whymiss.machine import Machine
from whymiss.pipeline.fast.weights import whole
from whymiss.simulate.results import Column, Columns, Results

FEWEST_BYTES = 4096  # for objects of no known size


def divide_misses(rows: Columns, firsts: Column, simulated: Results, machine: Machine) -> Columns:
    """`firsts` are the windows in which the rows first ran.

    A line that was used only in gaps seems cold to the next burst. So an object gets no more cold
    misses than it has lines, the earliest first, and the rest are capacity misses.
    """
    order = np.lexsort([firsts, rows["object"], rows["process"]])
    owners = (rows["process"] << 32 | rows["object"])[order]
    leaders = np.searchsorted(owners, owners)
    sizes = np.maximum(simulated.peak_bytes[rows["object"]], FEWEST_BYTES)
    divided = {name: rows.get(name, column) for name, column in simulated.rows.items()}
    for level, cache in enumerate(machine.caches, 1):
        name = f"l{level}_"
        misses = rows[name + "misses"] - rows[name + "coherence"]
        seeming = np.minimum(rows[name + "cold"], misses)
        earlier = np.cumsum(seeming[order]) - seeming[order]
        taken = np.empty_like(earlier)
        taken[order] = earlier - earlier[leaders]
        cold = np.minimum(seeming, (sizes // cache.line + 1 - taken).clip(0))
        conflicts = simulated.rows[name + "conflict"]
        share = conflicts / np.maximum(conflicts + simulated.rows[name + "capacity"], 1)
        conflict = whole((misses - seeming) * share)
        divided[name + "cold"], divided[name + "conflict"] = cold, conflict
        divided[name + "capacity"] = misses - cold - conflict
    return divided
