"""All that is known once a profiled command has ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from whymiss.events.journal import Unfollowed
    from whymiss.events.sites import Sites
    from whymiss.machine import Machine
    from whymiss.mpi import Rank
    from whymiss.simulate import Results
    from whymiss.symbols.naming import Naming


@dataclass
class ProcessInfo:
    number: int  # as in the results
    pid: int
    parent: int | None  # the parent's number
    executable: str


@dataclass
class ThreadInfo:
    """Times here and below are simulated cycles."""

    process: int
    thread: int
    cpu: int  # the last that it ran on
    node: int
    start: int
    end: int = 0
    waited: int = 0
    computed: int = 0  # the sum of its WORK records
    dragged: int = 0  # what slow CPUs added to its clock

    @property
    def slowdown(self) -> float:
        return 1 + self.dragged / max(self.end - self.start - self.waited - self.dragged, 1)


@dataclass
class PhaseInfo:
    """The stretches of a process that follow one barrier or start one OpenMP region."""

    process: int
    phase: int
    site: int  # the call that began it; 0 for the start of the process
    count: int = 0
    cycles: int = 0
    after: bool = False  # it follows that call, and is not the region that the call runs
    label: str | None = None  # the latest that the program gave


@dataclass
class Waits:
    """One thread's uses of one lock or barrier, from one call."""

    process: int
    thread: int
    kind: str
    object: int  # where it lies; 0 if it has no address
    offset: int
    site: int
    count: int = 0
    contended: int = 0
    wait: int = 0
    peak_wait: int = 0
    hold: int = 0
    peak_hold: int = 0


@dataclass
class Burst:
    burst: int
    ended: float  # wall seconds
    staleness: float  # the share of the last cache that its warm-up did not renew
    cycles: float  # of memory time, as simulated
    estimated_cycles: float  # with those of the gaps that it stands for


@dataclass
class Estimation:
    """How the results were scaled up from bursts."""

    simulated_share: float  # of the accesses
    unseen_share: float  # of the run: the code that no burst saw
    deviations: NDArray[np.float64]  # by resample and row: its cycles, less the estimate
    bursts: list[Burst]


@dataclass
class Outcome:
    command: list[str]
    machine: Machine
    sites: Sites
    names: Naming
    results: Results
    exit_status: int | None  # the negative signal number if the program was killed
    partial: bool
    processes: list[ProcessInfo]
    unfollowed: list[Unfollowed]
    notes: list[str]
    seconds: float  # wall time
    threads: list[ThreadInfo] = field(default_factory=list)
    phases: list[PhaseInfo] = field(default_factory=list)
    waits: list[Waits] = field(default_factory=list)
    source: str = "simulation"  # or "replay", or the format of another tool's trace
    rank: Rank | None = None  # that a trace was recorded as
    estimation: Estimation | None = None  # if only bursts were simulated
