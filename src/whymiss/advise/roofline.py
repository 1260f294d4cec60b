"""The dynamic roofline: where each thread's intervals lie under the machine's roofs, and why.

Runs of nearby points are phases, even in a serial program. They are called regimes here, to tell
them from the phases between barriers.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from whymiss.machine import Machine

if TYPE_CHECKING:
    from whymiss.profile.reader import Profile

Points = dict[str, NDArray[Any]]  # columns of `timeline`, in order of thread and time

NEARBY = 0.7  # octaves, in each of FLOP rate, bandwidth and latency
LEAST_REGIME = 0.02  # of all time
LEAST_POINT = 0.1  # likewise, for a regime of one point
MOST_REGIMES = 8
# Rates far below these do not tell regimes apart.
FEW_FLOPS = 0.01  # a cycle
LITTLE_TRAFFIC = 0.03  # of a core's bandwidth

AT_ROOF = 0.6
MANY_FAULTS = 0.4  # of the time
MUCH_REMOTE = 0.25  # of the bytes read
SLOW = 2  # times the latency of L1
STALLED = 1  # instructions a cycle

MOST_POINTS = 200_000

_SUMS = (
    *("memtime", "l1_misses", "llc_misses", "instructions", "flops"),
    *("read_bytes", "written_bytes", "remote_bytes", "page_faults", "huge_page_faults"),
)
_OF_LONGEST = "core", "node", "function", "file", "line"
# $2 of a thread's intervals in one phase make a point.
_POINTS = f"""
    SELECT run, mpi_rank AS rank, process, thread, phase,
        min(started) AS started, max(ended) AS ended,
        sum(model_seconds) AS seconds, sum(made)::DOUBLE AS accesses,
        coalesce(sum(latency * made) / accesses, 0) AS latency, count(samples) > 0 AS is_sampled,
        coalesce(sum(read_bytes + coalesce(written_bytes, 0)), 0)::DOUBLE AS bytes,
        sum(tlb_misses)::DOUBLE AS tlb_misses,
        {", ".join(f"coalesce(sum({name}), 0)::DOUBLE AS {name}" for name in _SUMS)},
        {", ".join(f"arg_max_null({name}, memtime) AS {name}" for name in _OF_LONGEST)}
    FROM (
        SELECT *, coalesce(loads + stores, loads, stores) AS made,
            row_number() OVER (PARTITION BY run, process, thread, phase ORDER BY started) AS number
        FROM timeline WHERE machine = $1
    )
    GROUP BY run, mpi_rank, process, thread, phase, (number - 1) // $2
    HAVING seconds > 0 ORDER BY run, process, thread, started
"""


class Limit(Enum):
    FAULTS = "page faults"
    NODE_BANDWIDTH = "memory bandwidth"
    CORE_BANDWIDTH = "core's bandwidth"
    ARITHMETIC = "arithmetic"
    REMOTE = "remote memory"
    LATENCY = "latency"
    CORE = "core"


class Roofs(NamedTuple):
    """For one thread, in FLOPs and bytes a second."""

    flops: float
    core_bandwidth: float  # of its reads, while the other cores are idle
    shared_bandwidth: float  # its share of the nodes' memory

    @classmethod
    def of(cls, machine: Machine, threads: float = 1, nodes: int = 1) -> Roofs:
        shared = machine.memory.bandwidth * min(nodes, threads) / threads
        return cls(machine.core.flops_per_cycle * machine.hertz, machine.core.bandwidth, shared)


@dataclass(frozen=True)
class Regime:
    """Rates are those of one thread, by the time model."""

    name: str
    share: float  # of the time of all threads
    runs: int  # unbroken stretches, in the thread that has most
    threads: float  # at work side by side in one process
    flop_rate: float
    bandwidth: float
    read_bandwidth: float
    latency: float  # cycles for an access
    instructions_per_cycle: float
    remote_share: float
    fault_share: float
    roofs: Roofs
    limit: Limit
    place: dict[str, Any]  # the function, file and line that were hottest for longest

    @property
    def intensity(self) -> float | None:
        return self.flop_rate / self.bandwidth if self.bandwidth else None


class Roofline(NamedTuple):
    machine: Machine
    points: Points
    regime_of: NDArray[np.intp]  # for each point
    regimes: list[Regime]  # in order of their first appearance
    joined: int = 1  # the intervals in a point


def read_roofline(profile: Profile, machine: str, most: int = MOST_POINTS) -> Roofline | None:
    """None if the profile has no timeline. Neighbours are joined to give about `most` points."""
    [counted] = profile.rows("SELECT count(*) AS rows FROM timeline WHERE machine = $1", [machine])
    joined = counted["rows"] // (most + 1) + 1
    points = profile.arrays(_POINTS, [machine, joined])
    if not len(points["seconds"]):
        return None
    [run] = profile.rows("FROM runs WHERE machine = $1 ORDER BY run LIMIT 1", [machine])
    described = msgspec.json.decode(run["machine_json"], type=Machine)
    return roofline_of(described, points)._replace(joined=joined)


def roofline_of(machine: Machine, points: Points) -> Roofline:
    clusters = _clusters(_coordinates(machine, points), points["seconds"])
    found = sorted(
        set(clusters.tolist()), key=lambda each: points["started"][clusters == each].min()
    )
    regime_of = np.zeros_like(clusters)
    for number, cluster in enumerate(found):
        regime_of[clusters == cluster] = number
    regimes = [
        _regime(ascii_uppercase[number], machine, points, regime_of == number)
        for number in range(len(found))
    ]
    return Roofline(machine, points, regime_of, regimes)


def _coordinates(machine: Machine, points: Points) -> NDArray[np.float64]:
    """In octaves."""
    flop_rate = points["flops"] / points["seconds"] + FEW_FLOPS * machine.hertz
    bandwidth = points["bytes"] / points["seconds"] + LITTLE_TRAFFIC * machine.core.bandwidth
    return np.asarray(np.log2(np.column_stack([flop_rate, bandwidth, points["latency"] + 1])))


def _clusters(coordinates: NDArray[np.float64], seconds: NDArray[np.float64]) -> NDArray[np.intp]:
    """Takes centres where most time is left unexplained, and gives each point the nearest."""
    cells = np.unique((coordinates // NEARBY) @ [1, 2**10, 2**20], return_inverse=True)[1]
    distances: list[NDArray[np.float64]] = []
    left = seconds.copy()
    while len(distances) < MOST_REGIMES and left.any():
        in_densest = left * (cells == np.bincount(cells, left).argmax())
        distance = np.abs(coordinates - np.average(coordinates, 0, in_densest)).max(axis=1)
        nearby = left[distance <= NEARBY] / seconds.sum()
        if distances and nearby.sum() < LEAST_REGIME:
            break
        # A lone point is most often an interval in which one regime gave way to the next.
        if not distances or np.count_nonzero(nearby) > 1 or nearby.sum() >= LEAST_POINT:
            distances.append(distance)
        left[distance <= NEARBY] = 0
    table = np.array(distances)
    nearest = table.argmin(axis=0)
    # A point that is near none goes with the likelier of its neighbours in time.
    strays = np.flatnonzero(table.min(axis=0)[1:-1] > NEARBY) + 1
    before, after = nearest[strays - 1], nearest[strays + 1]
    nearest[strays] = np.where(table[before, strays] <= table[after, strays], before, after)
    return np.asarray(nearest)


def _regime(name: str, machine: Machine, points: Points, is_in: NDArray[np.bool_]) -> Regime:
    def total(column: str) -> float:
        return float(points[column][is_in].sum())

    seconds, core = total("seconds"), machine.core
    process = _numbered(points["run"], points["process"])
    thread = _numbered(process, points["thread"])
    begins = is_in & ((np.diff(thread, prepend=-1) != 0) | ~np.roll(is_in, 1))
    of_threads = np.bincount(thread, points["seconds"] * is_in)
    longest = np.zeros(process[-1] + 1)
    np.maximum.at(longest, process, of_threads[thread])
    threads = seconds / longest.sum()
    roofs = Roofs.of(machine, min(threads, machine.cores), len(np.unique(points["node"][is_in])))
    faults = (
        total("page_faults") * core.page_fault + total("huge_page_faults") * core.huge_page_fault
    )
    accesses = np.ma.filled(points["accesses"], 0) * is_in
    figures = {
        "flop_rate": total("flops") / seconds,
        "bandwidth": total("bytes") / seconds,
        "read_bandwidth": total("read_bytes") / seconds,
        "latency": float(points["latency"] @ accesses / max(accesses.sum(), 1)),
        "instructions_per_cycle": total("instructions") / (seconds * machine.hertz),
        "remote_share": total("remote_bytes") / max(total("read_bytes"), 1),
        "fault_share": faults / (seconds * machine.hertz),
    }
    return Regime(
        name=name,
        share=seconds / float(points["seconds"].sum()),
        runs=int(np.bincount(thread, begins).max()),
        threads=threads,
        roofs=roofs,
        limit=_limit(
            machine,
            roofs,
            figures,
            is_sampled="is_sampled" in points and any(points["is_sampled"]),
        ),
        place=_hottest_place(points, is_in),
        **figures,
    )


def _limit(machine: Machine, roofs: Roofs, figures: dict[str, float], is_sampled: bool) -> Limit:
    uses = {
        Limit.NODE_BANDWIDTH: figures["bandwidth"] / roofs.shared_bandwidth,
        Limit.CORE_BANDWIDTH: figures["read_bandwidth"] / roofs.core_bandwidth,
        Limit.ARITHMETIC: figures["flop_rate"] / roofs.flops,
    }
    nearest = max(uses, key=uses.__getitem__)
    is_slow = figures["latency"] >= SLOW * machine.caches[0].latency
    if is_sampled:  # a timer has no latencies, and hardware leaves out the short ones
        is_slow = figures["instructions_per_cycle"] < STALLED
    has_traffic = uses[Limit.CORE_BANDWIDTH] >= AT_ROOF / 3
    if figures["fault_share"] >= MANY_FAULTS:
        return Limit.FAULTS
    if figures["remote_share"] >= MUCH_REMOTE and has_traffic and nearest != Limit.ARITHMETIC:
        return Limit.REMOTE
    if uses[nearest] >= AT_ROOF:
        return nearest
    return Limit.LATENCY if is_slow else Limit.CORE


def _numbered(*columns: NDArray[Any]) -> NDArray[np.intp]:
    """Counts from 0, and goes up wherever a row differs from the one before."""
    return np.cumsum(np.diff(columns, prepend=-1).any(axis=0)) - 1


def _hottest_place(points: Points, is_in: NDArray[np.bool_]) -> dict[str, Any]:
    names = "function", "file", "line"
    places = zip(*(points[name][is_in].tolist() for name in names), strict=True)
    times: dict[tuple[Any, ...], float] = {}
    for place, seconds in zip(places, points["seconds"][is_in].tolist(), strict=True):
        times[place] = times.get(place, 0) + seconds
    return dict(zip(names, max(times, key=times.__getitem__), strict=True))
