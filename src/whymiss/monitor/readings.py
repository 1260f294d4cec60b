"""What the monitoring interface says of a run. In JSON, each class is an object."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field
from msgspec.structs import astuple

if TYPE_CHECKING:
    from whymiss.machine import Machine

TOP_VARIABLES = 50


class State(StrEnum):
    """A job is in the first of these that any of its ranks is in."""

    RUNNING = "running"
    PAUSED = "paused"
    STARTING = "starting"
    SAVING = "saving"
    LOST = "lost"  # killed, or out of reach
    ENDED = "ended"

    @property
    def is_over(self) -> bool:
        return self in (State.LOST, State.ENDED)


class Counts(Struct, frozen=True):
    """Since the start, as in the `costs` view."""

    loads: int = 0
    stores: int = 0
    l1_misses: int = 0
    llc_misses: int = 0
    tlb_misses: int = 0
    false_sharing_misses: int = 0
    true_sharing_misses: int = 0
    local_dram: int = 0
    remote_dram: int = 0
    memtime: float = 0.0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Variable(Struct):
    name: str
    counts: Counts


class Traffic(Struct):
    """Cache lines between the cores of one node and the memory of another, or of the same."""

    from_node: int
    to_node: int
    reads: int
    writes: int


class Rank(Struct):
    """A run without MPI has rank 0 alone."""

    rank: int
    state: State
    host: str = ""
    threads: int = 0
    seconds: float = 0.0
    accesses: int = 0
    left_out: int = 0
    totals: Counts = Counts()
    exit_status: int | None = None


class Reading(Struct):
    state: State
    ranks: list[Rank]
    command: list[str] = field(default_factory=list)
    machine: str = ""
    nodes: int = 1
    line_size: int = 64
    seconds: float = 0.0
    accesses: int = 0  # those left out included
    left_out: int = 0
    totals: Counts = Counts()
    variables: list[Variable] = field(default_factory=list)
    traffic: list[Traffic] = field(default_factory=list)
    profile: str | None = None  # where it was saved
    sampler: str | None = None  # if there is one, all counts are of its samples


class Figures(NamedTuple):
    """What one rank has measured."""

    command: Sequence[str]
    machine: "Machine"
    threads: int
    seconds: float
    accesses: int
    left_out: int
    totals: Counts
    variables: list[Variable]
    traffic: list[Traffic]
    sampler: str | None = None


def top_variables(variables: Iterable[Variable]) -> list[Variable]:
    """Namesakes are added up."""
    sums: defaultdict[str, Counts] = defaultdict(Counts)
    for variable in variables:
        sums[variable.name] += variable.counts
    names = sorted(sums, key=lambda name: (-sums[name].memtime, name))
    return [Variable(name, sums[name]) for name in names[:TOP_VARIABLES]]


def combine(readings: Sequence[Reading]) -> Reading:
    """A job's reading from those of its ranks."""
    states = {reading.state for reading in readings}
    sample = next((reading for reading in readings if reading.command), readings[0])
    traffic: dict[tuple[int, int], Traffic] = {}
    for each in (each for reading in readings for each in reading.traffic):
        nodes = each.from_node, each.to_node
        total = traffic.setdefault(nodes, Traffic(*nodes, 0, 0))
        total.reads += each.reads
        total.writes += each.writes
    return Reading(
        state=next(state for state in State if state in states),
        ranks=[rank for reading in readings for rank in reading.ranks],
        command=sample.command,
        machine=sample.machine,
        nodes=max(reading.nodes for reading in readings),
        line_size=sample.line_size,
        seconds=max(reading.seconds for reading in readings),
        accesses=sum(reading.accesses for reading in readings),
        left_out=sum(reading.left_out for reading in readings),
        totals=sum((reading.totals for reading in readings), Counts()),
        variables=top_variables(each for reading in readings for each in reading.variables),
        traffic=[traffic[nodes] for nodes in sorted(traffic)],
        profile=next((reading.profile for reading in readings if reading.profile), None),
        sampler=sample.sampler,
    )
