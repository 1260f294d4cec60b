"""What a sample's data source means for a profile."""

import numpy as np

from whymiss.machine import Machine
from whymiss.pipeline.sampled.inputs import Numbers
from whymiss.profile.writer import Coded, Table
from whymiss.sampling.data_source import DataSources, Level, Snoop, Tlb

_LEVELS = {
    Level.UNKNOWN: None,
    Level.FILL_BUFFER: "fill buffer",
    Level.OTHER_CACHE: "other cache",
    Level.PERSISTENT: "persistent memory",
    Level.IO: "I/O",
    Level.UNCACHED: "uncached",
    **{level: f"beyond {level.name[-2:]}" for level in Level if level.name.startswith("BEYOND")},
}
_SNOOPS = {Snoop.UNKNOWN: None}
_TLBS = {Tlb.UNKNOWN: None, Tlb.L1_HIT: "L1 hit", Tlb.L2_HIT: "L2 hit"}
_MEMORY = Level.DRAM, Level.PERSISTENT, Level.CXL
_PAST_CACHES = *_MEMORY, Level.OTHER_CACHE, Level.IO, Level.UNCACHED, Level.BEYOND_L3
# The cache whose latency is the least that an access to each level takes; the rest go to memory.
_NEAREST = {
    **dict.fromkeys((Level.UNKNOWN, Level.L1), 1),
    **dict.fromkeys((Level.FILL_BUFFER, Level.L2, Level.BEYOND_L1), 2),
    **dict.fromkeys((Level.L3, Level.BEYOND_L2, Level.L4), 3),
}


def is_contended(sources: DataSources) -> Numbers:
    """Arm's cores say only that a peer had the line, and `perf c2c` takes that for contention."""
    return np.isin(sources.snoop, (Snoop.MODIFIED, Snoop.PEER))


def is_from_memory(sources: DataSources) -> Numbers:
    return np.isin(sources.level, _MEMORY)


def may_be_from_memory(sources: DataSources) -> Numbers:
    return np.isin(sources.level, (*_MEMORY, Level.UNKNOWN))


def misses(sources: DataSources) -> dict[str, tuple[Numbers, Numbers]]:
    """For each count of misses: whether a sample is one, and whether its source can tell."""
    level = sources.level
    has_level = level != Level.UNKNOWN
    return {
        "l1_misses": (has_level & (level != Level.L1), has_level),
        "llc_misses": (
            np.isin(level, _PAST_CACHES),
            has_level & ~np.isin(level, (Level.BEYOND_L1, Level.BEYOND_L2)),
        ),
        "tlb_misses": (sources.tlb == Tlb.MISS, sources.tlb != Tlb.UNKNOWN),
    }


def assumed_latency(sources: DataSources, machine: Machine) -> Numbers:
    """For the samples that come without one."""
    cycles = [
        machine.caches[: _NEAREST[level]][-1].latency
        if level in _NEAREST
        else machine.memory.latency
        for level in Level
    ]
    return np.array(cycles, np.float64)[sources.level]


def source_columns(sources: DataSources, is_remote: Numbers) -> Table:
    levels = [*(_LEVELS.get(each, each.name) for each in Level), "other core", "remote DRAM"]
    level = np.select(
        [is_contended(sources), (sources.level == Level.DRAM) & is_remote],
        [len(Level), len(Level) + 1],
        sources.level.astype(np.int64),
    )
    return {
        "level": Coded(levels, level),
        "snoop": Coded([_SNOOPS.get(each, each.name.lower()) for each in Snoop], sources.snoop),
        "tlb": Coded([_TLBS.get(each, each.name.lower()) for each in Tlb], sources.tlb),
    }
