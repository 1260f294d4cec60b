"""What a profile of samples is made from, besides the samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from whymiss.events.objects import Origin
    from whymiss.events.sites import Sites
    from whymiss.machine import Machine
    from whymiss.machine.cpus import CpuMap
    from whymiss.mpi import Rank
    from whymiss.sampling.samples import Samples
    from whymiss.symbols.naming import Naming

Numbers = NDArray[Any]


@dataclass(frozen=True)
class Setting:
    """How the samples were taken. What their events cannot know is in `Event.limits`."""

    source: str  # as in "sampled by timer" or "sampled by Intel PEBS"
    machine: Machine
    cpus: CpuMap
    command: Sequence[str] = ()
    exit_status: int | None = None
    partial: bool = False
    rank: Rank | None = None
    seconds: float | None = None  # wall time
    notes: Sequence[str] = ()
    binaries: Sequence[str] = ()  # to read names from, in place of the files that were mapped
    estimate: Machine | None = None  # also feed the addresses to its caches
    counts_losses: bool = True  # the source would tell of lost samples and of throttling


class Access(IntFlag):
    """A read-modify-write is both."""

    NONE = 0
    LOAD = 1
    STORE = 2


@dataclass(frozen=True)
class Objects:
    """By number. Object 0 is the unknown one, and a figure of 0 is unknown."""

    origins: Sequence[Origin]
    peak_bytes: Numbers
    blocks: Numbers
    starts: Numbers


@dataclass(frozen=True)
class Attribution:
    """What is known of each sample of a batch, page faults included."""

    sites: Sites
    names: Naming  # of those sites, and of the objects
    objects: Objects
    object: Numbers
    offset: Numbers | None = None  # into the object's block; -1 if unknown
    access: Numbers | None = None  # of Access; else the data source tells
    size: Numbers | None = None  # of the access; else the instruction tells
    home: Numbers | None = None  # the node that holds the page; -1 if unknown
    site: Numbers | None = None  # of the instruction; else the mappings tell
    element: Numbers | None = None  # for a source that gives indices; -1 if unknown
    witnesses: Samples | None = None  # some with their registers, if the batch has lost those


@dataclass(frozen=True)
class Counts:
    """Counters of all sampled threads together, read from time to time. Each only rises."""

    time: Numbers  # ns, on the clock of the samples
    totals: Mapping[str, Numbers] = field(default_factory=dict)  # flops, instructions, lines
