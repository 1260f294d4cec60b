"""Divides estimated misses among their causes.

A line that was used only in gaps seems cold to the next burst. So an object gets no more cold
misses than it has lines in use, the earliest first. The rest are reuses whose fate was not
simulated.
"""

import numpy as np

from whymiss.machine import Machine
from whymiss.pipeline.fast.weights import Floats, whole
from whymiss.simulate.results import Column, Columns, Results

FEWEST_BYTES = 4096  # for objects of no known size
MINOR_SHARE = 0.01  # of the last cache's misses: such objects are taken to need no room in it


def divide_misses(
    rows: Columns, firsts: Column, simulated: Results, machine: Machine, last_caches: int
) -> tuple[Columns, Floats]:
    """`firsts` are the windows in which the rows first ran. Also returns their cycles in doubt.

    Such reuses are capacity misses, unless the last cache has room for all the objects that miss.
    """
    sizes = _used_bytes(rows, simulated)
    divided = {name: rows.get(name, column) for name, column in simulated.rows.items()}
    for level, cache in enumerate(machine.caches, 1):
        name = f"l{level}_"
        misses = rows[name + "misses"] - rows[name + "coherence"]
        seeming = np.minimum(rows[name + "cold"], misses)
        cold = _earliest(rows, firsts, seeming, sizes // cache.line + 1)
        conflicts = simulated.rows[name + "conflict"]
        share = conflicts / np.maximum(conflicts + simulated.rows[name + "capacity"], 1)
        conflict = whole((misses - seeming) * share)
        divided[name + "cold"], divided[name + "conflict"] = cold, conflict
        divided[name + "capacity"] = misses - cold - conflict

    # A miss counts as false sharing until it proves true, which may be in a heavier window.
    overdrawn = np.minimum(rows["false_sharing_misses"], 0)
    divided["false_sharing_misses"] = rows["false_sharing_misses"] - overdrawn
    divided["true_sharing_misses"] = (rows["true_sharing_misses"] + overdrawn).clip(0)

    reuses = seeming - cold
    fullness = _footprint(rows, misses, sizes, cache.line) / (cache.size * last_caches)
    # A store that seems cold usually is. A load has more often come to what a gap has written.
    loading = rows["loads"] / np.maximum(rows["loads"] + rows["stores"], 1)
    unproven = (cold - simulated.rows[name + "cold"]).clip(0) * loading
    cycles = (reuses + unproven) * (machine.memory.latency - cache.latency)
    if fullness <= 1:
        _make_hits(divided, reuses, name, machine)
    return divided, cycles * min(fullness, 1 / max(fullness, 1))


def _used_bytes(rows: Columns, simulated: Results) -> Column:
    """Of each row's object. Much of a block that is sized for the worst case is never touched."""
    objects = rows["object"]
    ends = np.zeros(len(simulated.blocks), np.int64)
    np.maximum.at(ends, objects, rows["offset_high"])
    is_known = (simulated.blocks == 1) & (ends > 0)
    sizes = np.where(is_known, np.minimum(ends, simulated.peak_bytes), simulated.peak_bytes)
    used: Column = np.maximum(sizes[objects], FEWEST_BYTES)
    return used


def _owners(rows: Columns) -> Column:
    return rows["process"] << 32 | rows["object"]


def _earliest(rows: Columns, firsts: Column, amounts: Column, limits: Column) -> Column:
    """As much of each row's amount as the rows before it have left of their object's limit."""
    order = np.lexsort([firsts, _owners(rows)])
    owners, earlier = _owners(rows)[order], np.cumsum(amounts[order]) - amounts[order]
    taken = np.empty_like(earlier)
    taken[order] = earlier - earlier[np.searchsorted(owners, owners)]
    kept: Column = np.minimum(amounts, (limits - taken).clip(0))
    return kept


def _footprint(rows: Columns, misses: Column, sizes: Column, line: int) -> int:
    """An object takes up no more lines than it has fetched."""
    _, firsts, numbers = np.unique(_owners(rows), return_index=True, return_inverse=True)
    fetches = np.maximum(misses, rows["local_dram"] + rows["remote_dram"])  # with prefetches
    taken = np.minimum(sizes[firsts], np.bincount(numbers, fetches) * line)
    return int(taken[np.bincount(numbers, misses) > MINOR_SHARE * misses.sum()].sum())


def _make_hits(rows: Columns, reuses: Column, prefix: str, machine: Machine) -> None:
    local, remote, memory = rows["local_dram"], rows["remote_dram"], machine.memory
    reuses = np.minimum(reuses, local + remote)  # another core's cache may have served some
    far = whole(reuses * (remote / np.maximum(local + remote, 1)))
    saved = reuses * (memory.latency - machine.caches[-1].latency)
    rows["cycles"] = rows["cycles"] - saved - far * (memory.remote_latency - memory.latency)
    rows["local_dram"], rows["remote_dram"] = local - (reuses - far), remote - far
    for name in "misses", "capacity":
        rows[prefix + name] = rows[prefix + name] - reuses
