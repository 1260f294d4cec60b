"""Turns the kernels' raw counts into tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.events.objects import Origin
from whymiss.events.records import Kind
from whymiss.machine import Machine

if TYPE_CHECKING:  # they import this module
    from whymiss.simulate.bus.usage import Usage
    from whymiss.simulate.placement import Placement
    from whymiss.simulate.timeline import Intervals

Column = NDArray[np.int64]
Columns = dict[str, Column]

# These follow native.pxd.
ROW_DTYPE = np.dtype(
    [(name, "<i8") for name in ("key", "count", "low", "high", "step", "reciprocal")]
    + [(name, "<u4") for name in ("site", "caller", "object")]
    + [("kind", "<u2"), ("offsets", "<u2")]
)
FROM_OBJECT, FROM_CFA, FROM_NOTHING = range(3)
CACHE_COSTS = "misses", "cold", "coherence", "sampled", "sampled_conflicts"
PREFETCH_COSTS = "prefetched", "useful"
ROW_COSTS = (
    "delay",
    "number",
    "local_dram",
    "remote_dram",
    "false_sharing_misses",
    "true_sharing_misses",
)
SHARING = (
    *("process", "address", "kind", "thread", "site", "object", "block_start", "offset"),
    *("loads", "stores", "false_sharing_misses", "true_sharing_misses"),
)
TOTALS = "loads", "stores", "l1_misses", "llc_misses", "tlb_misses", "delay"

FEW_LINES_MISSES = 1024

KEY = "process", "thread", "site", "caller", "object"
OFFSETS = "offset_low", "offset_high", "offset_step"
KINDS_COUNTED = {
    "loads": (Kind.LOAD, Kind.MODIFY, Kind.RETURN),
    "stores": (Kind.STORE, Kind.MODIFY, Kind.CALL, Kind.STREAM),
    "prefetches": (Kind.PREFETCH,),
}


class SharingKind(IntEnum):
    ACTUAL = 0
    IF_SHIFTED = 1  # at another alignment of the block
    IF_LONGER = 2  # with 128-byte lines


@dataclass(frozen=True)
class Results:
    origins: list[Origin]  # the index is the object's number
    peak_bytes: Column  # by object: the most that was live at once in one process
    blocks: Column  # by object: how many were ever allocated or placed
    starts: Column  # by object: the address of its first block; 0 on a stack
    rows: Columns  # by process, thread, site, caller and object
    levels: list[dict[str, int]]  # by cache level
    inclusive: Columns  # by process, thread and function, callees included
    sharing: Columns  # who uses each contended line; `kind` is a SharingKind
    placement: "Placement"
    patterns: Columns  # by site; see Patterns.read
    samples: Columns  # see Reservoir.read
    timeline: "Intervals"
    dram: "Usage | None" = field(default=None, kw_only=True)  # if it was modelled


class Tally(NamedTuple):
    """One thread's counts, as the kernels lay them out."""

    process: int
    thread: int
    rows: bytes
    costs: bytes
    inclusive: list[list[int]]


def cost_names(machine: Machine) -> list[str]:
    """The columns of a row's costs."""
    tlbs = [f"tlb{level}_misses" for level in range(1, len(machine.tlbs) + 1)]
    levels = range(1, len(machine.caches) + 1)
    caches = [f"l{level}_{name}" for level in levels for name in CACHE_COSTS]
    return [*ROW_COSTS, *tlbs, *caches, *(prefetch_costs(machine) if machine.prefetchers else ())]


def prefetch_costs(machine: Machine) -> list[str]:
    levels = range(1, len(machine.caches) + 1)
    return [f"l{level}_{name}" for level in levels for name in PREFETCH_COSTS]


def gather_rows(tallies: Sequence[Tally], machine: Machine) -> Columns:
    """The columns of costs are views that cannot be written to."""
    names = cost_names(machine)
    raw = _joined([tally.rows for tally in tallies], ROW_DTYPE)
    costs = _joined([tally.costs for tally in tallies], np.dtype([(name, "<i8") for name in names]))
    rows = _owners(tallies, [len(tally.rows) // ROW_DTYPE.itemsize - 1 for tally in tallies])
    rows |= {name: raw[name].astype(np.int64) for name in ("site", "caller", "object", "offsets")}
    rows |= {name: raw[name.removeprefix("offset_")].copy() for name in OFFSETS}
    rows |= {
        name: raw["count"] * np.isin(raw["kind"], kinds) for name, kinds in KINDS_COUNTED.items()
    }
    rows |= {name: costs[name] for name in names if name != "number"}
    for name in prefetch_costs(machine):
        rows.setdefault(name, np.zeros(len(raw), np.int64))
    return _with_cycles(rows, machine)


def _joined(tables: list[bytes], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """Each starts with a row that stands for none."""
    parts = [np.frombuffer(table, dtype)[1:] for table in tables]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def gather_sharing(users: bytes) -> Columns:
    table = np.frombuffer(users, np.int64).reshape(-1, len(SHARING))
    return dict(zip(SHARING, table.T.copy(), strict=True))


def gather_inclusive(tallies: Sequence[Tally], machine: Machine) -> Columns:
    names = "function", *TOTALS
    table = np.array([row for tally in tallies for row in tally.inclusive], np.int64)
    columns = _owners(tallies, [len(tally.inclusive) for tally in tallies])
    columns |= dict(zip(names, table.reshape(-1, len(names)).T.copy(), strict=True))
    return _with_cycles(columns, machine)


def _owners(tallies: Sequence[Tally], lengths: list[int]) -> Columns:
    return {
        "process": np.repeat(np.array([tally.process for tally in tallies], np.int64), lengths),
        "thread": np.repeat(np.array([tally.thread for tally in tallies], np.int64), lengths),
    }


def _with_cycles(columns: Columns, machine: Machine) -> Columns:
    l1 = machine.caches[0]
    hits = columns["loads"] * l1.latency + columns["stores"] * l1.store_latency
    columns["cycles"] = hits + columns.pop("delay")
    return columns


def resolve_frames(
    rows: Columns, origins: list[Origin], variable: Callable[[int, int, int], tuple[int, int]]
) -> Columns:
    """Gives accesses made before a frame's variables were known to the variable that they fit."""
    offsets = rows.pop("offsets")
    early = np.flatnonzero(offsets == FROM_CFA)
    spans = (rows[name][early].tolist() for name in ("object", "offset_low", "offset_high"))
    found = [variable(origins[n].function, low, high) for n, low, high in zip(*spans, strict=True)]
    numbers, starts = np.array(found, np.int64).reshape(-1, 2).T
    named = early[numbers != 0]
    rows["object"][named] = numbers[numbers != 0]
    rows["offset_low"][early] -= starts
    rows["offset_high"][early] -= starts
    offsets[named] = FROM_OBJECT
    for name in OFFSETS:
        rows[name][offsets != FROM_OBJECT] = 0
    return _merge_equal_keys(rows)


def _merge_equal_keys(rows: Columns) -> Columns:
    if not len(rows["site"]):
        return rows
    keys = rows["object"], rows["site"] << 32 | rows["caller"], rows["thread"], rows["process"]
    order = np.lexsort(keys)
    is_first = np.concatenate([[True], np.any([np.diff(key[order]) != 0 for key in keys], axis=0)])
    firsts, source, target = order[is_first], order[~is_first], np.cumsum(is_first)[~is_first] - 1
    merged = {}
    for name in list(rows):  # a large program has so many rows that no column is kept twice
        column = rows[name] if name in OFFSETS else rows.pop(name)
        merged[name], others = column[firsts], column[source]
        if name not in (*KEY, *OFFSETS) and others.any():
            np.add.at(merged[name], target, others)
        elif not merged[name].any():  # zeros that are never written take no memory
            merged[name] = np.zeros(len(firsts), column.dtype)

    low, step = rows["offset_low"][source], rows["offset_step"][source]
    np.gcd.at(merged["offset_step"], target, np.gcd(step, low - merged["offset_low"][target]))
    np.minimum.at(merged["offset_low"], target, low)
    np.maximum.at(merged["offset_high"], target, rows["offset_high"][source])
    return merged


def split_misses(rows: Columns, level: int, watches_all: bool) -> None:
    """Divides each row's repeated misses into capacity and conflict as its sampled ones were."""
    sampled, conflicts = rows.pop(f"l{level}_sampled"), rows.pop(f"l{level}_sampled_conflicts")
    repeated = rows[f"l{level}_misses"] - rows[f"l{level}_cold"] - rows[f"l{level}_coherence"]
    share = np.where(
        sampled > 0, conflicts / np.maximum(sampled, 1), conflicts.sum() / max(sampled.sum(), 1)
    )
    if not watches_all:
        # To miss this often and never on a watched line, a row must be missing on just a few lines.
        share[(sampled == 0) & (repeated >= FEW_LINES_MISSES)] = 1
    conflict = np.rint(repeated * share).astype(np.int64)
    rows[f"l{level}_capacity"], rows[f"l{level}_conflict"] = repeated - conflict, conflict
