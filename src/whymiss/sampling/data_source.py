"""The bits of perf_mem_data_src (include/uapi/linux/perf_event.h), for old and new kernels."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Kind(IntEnum):
    UNKNOWN = 0  # or no access at all: AMD IBS samples every kind of operation
    LOAD = 1
    STORE = 2
    PREFETCH = 3
    FETCH = 4


class Level(IntEnum):
    """What served an access. Of a miss, some sources say only which cache did not."""

    UNKNOWN = 0
    L1 = 1
    FILL_BUFFER = 2  # the line was already on its way to L1
    L2 = 3
    L3 = 4
    L4 = 5  # or a cache on the memory's side
    OTHER_CACHE = 6  # of unknown level, as on another node
    DRAM = 7
    PERSISTENT = 8
    CXL = 9
    IO = 10
    UNCACHED = 11
    BEYOND_L1 = 12
    BEYOND_L2 = 13
    BEYOND_L3 = 14


class Snoop(IntEnum):
    UNKNOWN = 0
    NONE = 1
    MISS = 2
    HIT = 3  # another cache had a clean copy
    FORWARDED = 4
    PEER = 5  # another cache sent it, and whether it was modified is not known
    MODIFIED = 6  # HITM: another core had written the line


class Tlb(IntEnum):
    UNKNOWN = 0
    HIT = 1  # in either level
    L1_HIT = 2
    L2_HIT = 3
    MISS = 4  # a page walk


@dataclass(frozen=True)
class DataSources:
    """Columns with a row for each value that was decoded."""

    kind: NDArray[np.uint8]  # of Kind, and so on
    level: NDArray[np.uint8]
    snoop: NDArray[np.uint8]
    tlb: NDArray[np.uint8]
    locked: NDArray[np.bool_]
    remote: NDArray[np.bool_]  # served by another node


LOAD, STORE = 2, 4  # among the flags of the operation
HIT, MISS = 2, 4  # among the flags of the level and of the TLB
REMOTE_RAM, REMOTE_CACHE = 0x100 | 0x200, 0x400 | 0x800
L3_OR_NEIGHBOUR = 0x40 | 0x400  # before Zen 4, IBS knows only that a cache of this node had it
SAME_NODE = 1  # in the hops
KINDS = {STORE: Kind.STORE, LOAD: Kind.LOAD, 8: Kind.PREFETCH, 0x10: Kind.FETCH}
LEVEL_FLAGS = {
    0x2000: Level.UNCACHED,
    0x1000: Level.IO,
    0x80: Level.DRAM,
    0x40: Level.L3,
    0x20: Level.L2,
    0x10: Level.FILL_BUFFER,
    8: Level.L1,
}
LEVEL_NUMBERS = {
    1: Level.L1,
    2: Level.L2,
    3: Level.L3,
    4: Level.L4,
    5: Level.BEYOND_L2,  # L2's miss buffer
    6: Level.L4,
    7: Level.L1,  # L0, its fastest part
    8: Level.UNCACHED,
    9: Level.CXL,
    10: Level.IO,
    11: Level.OTHER_CACHE,
    12: Level.FILL_BUFFER,
    13: Level.DRAM,
    14: Level.PERSISTENT,
}
MISSED = {Level.L1: Level.BEYOND_L1, Level.L2: Level.BEYOND_L2, Level.L3: Level.BEYOND_L3}
SNOOPS = {  # snoopx is above the five bits of snoop
    0x10: Snoop.MODIFIED,
    0x40: Snoop.PEER,
    0x20: Snoop.FORWARDED,
    4: Snoop.HIT,
    8: Snoop.MISS,
    2: Snoop.NONE,
}


def decode(values: ArrayLike) -> DataSources:
    """A recording has a few dozen distinct values, so each is explained once."""
    distinct, index = _distinct(np.asarray(values, np.uint64).reshape(-1))
    table = np.array([explain(value) for value in distinct.tolist()], np.uint8).reshape(-1, 6)
    kind, level, snoop, tlb, locked, remote = (column.take(index) for column in table.T)
    return DataSources(kind, level, snoop, tlb, locked.view(bool), remote.view(bool))


def explain(value: int) -> tuple[Kind, Level, Snoop, Tlb, bool, bool]:
    """One value, as the fields of `DataSources`."""

    def bits(first: int, count: int) -> int:
        return value >> first & (1 << count) - 1

    flags, snoops = bits(5, 14), bits(19, 5) | bits(38, 2) << 5
    if flags & L3_OR_NEIGHBOUR == L3_OR_NEIGHBOUR:
        flags &= ~REMOTE_CACHE
    # AMD calls another core complex of the same node remote, and says so only in the hops.
    is_remote = (
        bool(flags & (REMOTE_RAM | REMOTE_CACHE) or bits(37, 1)) and bits(43, 3) != SAME_NODE
    )
    return (
        next((kind for flag, kind in KINDS.items() if bits(0, 5) & flag), Kind.UNKNOWN),
        _level(flags, bits(33, 4)),
        next((snoop for flag, snoop in SNOOPS.items() if snoops & flag), Snoop.UNKNOWN),
        _tlb(bits(26, 7)),
        bool(bits(24, 2) & 2),
        is_remote,
    )


def _level(flags: int, number: int) -> Level:
    # Before Skylake, Linux gives remote RAM the number of L3, so these flags come first.
    if flags & REMOTE_RAM:
        return Level.DRAM
    if flags & REMOTE_CACHE:
        return Level.OTHER_CACHE
    flagged = next((level for flag, level in LEVEL_FLAGS.items() if flags & flag), Level.UNKNOWN)
    level = LEVEL_NUMBERS.get(number, flagged)
    return MISSED.get(level, level) if flags & (HIT | MISS) == MISS else level


def _tlb(flags: int) -> Tlb:
    first, second, walker = 8, 0x10, 0x20
    if flags & (HIT | MISS) == MISS:  # a miss in the first level alone leaves the second open
        return Tlb.UNKNOWN if flags & (first | second | walker) == first else Tlb.MISS
    if not flags & HIT:
        return Tlb.UNKNOWN
    return {first: Tlb.L1_HIT, second: Tlb.L2_HIT}.get(flags & (first | second), Tlb.HIT)


def _distinct(values: NDArray[np.uint64]) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
    """As np.unique with its inverse, which would sort the indices: several times slower."""
    distinct = np.unique(values)
    return distinct, np.searchsorted(distinct, values)


def role_of(operations: int) -> Literal["loads", "stores", "accesses"]:
    """Of an event whose samples have LOAD, STORE or both."""
    return "loads" if operations == LOAD else "stores" if operations == STORE else "accesses"
