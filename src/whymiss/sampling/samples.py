"""What every source of samples delivers, whether it is the kernel or a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

REGISTERS = (
    *("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "rip", "rflags"),
    *(f"r{number}" for number in range(8, 16)),
)
COLUMN_TYPES: dict[str, type] = {
    "event": np.uint16,
    **dict.fromkeys(("pid", "tid", "cpu"), np.int32),
    **dict.fromkeys(("time", "ip", "address", "period", "data_source"), np.uint64),
    **dict.fromkeys(("registers", "physical", "page_size"), np.uint64),
    "latency": np.uint32,
    "context": np.int32,
    "in_kernel": np.bool_,
    "stacks": object,
}

# What millions of samples have only thousands of values of, between them.
CONTEXT = frozenset(("event", "pid", "tid", "cpu", "ip", "data_source", "in_kernel"))

# "accesses" are loads and stores from one event, as with AMD IBS; "other" touches no data.
Role = Literal["loads", "stores", "accesses", "faults", "timer", "other"]


@dataclass(frozen=True)
class Samples:
    """Columns with a row for each sample. A column that no event can fill is None.

    Where only some events fill a column, the rows of the others hold 0; see `Event.fields`.
    """

    event: NDArray[np.uint16]  # an index into `Batch.events`
    pid: NDArray[np.int32] | None = None
    tid: NDArray[np.int32] | None = None
    cpu: NDArray[np.int32] | None = None
    time: NDArray[np.uint64] | None = None  # ns; CLOCK_MONOTONIC when live
    ip: NDArray[np.uint64] | None = None
    address: NDArray[np.uint64] | None = None  # 0 where the hardware gave none
    latency: NDArray[np.uint32] | None = None  # cycles; 0 where the hardware gave none
    period: NDArray[np.uint64] | None = None  # the events, or the ns, that the sample stands for
    data_source: NDArray[np.uint64] | None = None  # raw; `data_source.decode` explains it
    registers: NDArray[np.uint64] | None = None  # of user code: a column for each of REGISTERS
    physical: NDArray[np.uint64] | None = None
    page_size: NDArray[np.uint64] | None = None
    in_kernel: NDArray[np.bool_] | None = None
    stacks: NDArray[np.object_] | None = None  # bytes from rsp up, or b""; never from a file

    def __len__(self) -> int:
        return len(self.event)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Samples:
        return Samples(**{name: column[rows] for name, column in self.columns().items()})

    def columns(self) -> dict[str, NDArray[Any]]:
        """Those that are not None."""
        every = ((each.name, getattr(self, each.name)) for each in fields(self))
        return {name: column for name, column in every if column is not None}

    def in_time_order(self) -> Samples:
        return self if self.time is None else self[np.argsort(self.time, kind="stable")]

    @staticmethod
    def join(parts: Sequence[Samples]) -> Samples:
        """The parts must have the same columns."""
        if len(parts) == 1:
            return parts[0]
        names = parts[0].columns()
        return Samples(**{n: np.concatenate([getattr(p, n) for p in parts]) for n in names})


@dataclass(frozen=True)
class Details:
    """The columns of samples other than their CONTEXT, which is kept once for all that share it."""

    context: NDArray[np.int32]  # a row of the Samples that hold those
    time: NDArray[np.uint64] | None = None
    address: NDArray[np.uint64] | None = None
    latency: NDArray[np.uint32] | None = None
    period: NDArray[np.uint64] | None = None
    registers: NDArray[np.uint64] | None = None
    physical: NDArray[np.uint64] | None = None
    page_size: NDArray[np.uint64] | None = None

    def __len__(self) -> int:
        return len(self.context)

    def in_contexts(self, is_kept: NDArray[np.bool_]) -> Details:
        """The samples of some contexts, which are numbered anew."""
        rows = np.flatnonzero(is_kept[self.context])
        kept = {name: column[rows] for name, column in vars(self).items() if column is not None}
        numbers = np.cumsum(is_kept, dtype=np.int32) - 1
        return Details(**kept | {"context": numbers[kept["context"]]})

    def with_contexts(self, contexts: Samples) -> Samples:
        own = {name: column for name, column in vars(self).items() if name != "context"}
        return replace(contexts[self.context], **own)


@dataclass(frozen=True)
class Event:
    """What caused some of the samples, and what those can know."""

    name: str
    role: Role
    fields: frozenset[str]  # the columns of `Samples` that it fills
    precise: bool = False  # `ip` is the instruction that caused the sample, not a later one
    latency_threshold: int = 0  # cycles; faster loads were never sampled
    limits: str = ""  # what it cannot know, in sentences for a report


@dataclass(frozen=True)
class Mapping:
    """A range of addresses that a process mapped. A later one replaces what it overlaps."""

    pid: int  # -1 for the kernel
    time: int  # 0 if it was there before sampling began
    start: int
    size: int
    offset: int
    path: str  # or a name such as [heap], [stack] or //anon
    build_id: str | None = None  # in hex
    executable: bool = True


@dataclass(frozen=True)
class Task:
    """A thread was named, replaced its program, began or ended."""

    kind: Literal["comm", "exec", "fork", "exit"]
    pid: int
    tid: int
    time: int  # 0 if it was there before sampling began
    name: str | None = None  # of comm and exec
    parent_pid: int | None = None  # of fork and exit; a new thread's is its own pid
    parent_tid: int | None = None


@dataclass(frozen=True)
class Batch:
    """Samples, and what happened to the processes meanwhile."""

    samples: Samples
    events: tuple[Event, ...]
    mappings: tuple[Mapping, ...] = ()  # in order of time, as are the tasks
    tasks: tuple[Task, ...] = ()
    lost: int = 0  # records that found no room in a ring, and samples that the hardware dropped
    throttled: int = 0  # times that the kernel paused an event for sampling too often
    raw: bytes = b""  # the kernel's records, if they were asked for

    def knows(self, column: str) -> NDArray[np.bool_]:
        """For each sample, whether its event fills the column."""
        return np.array([column in each.fields for each in self.events], bool)[self.samples.event]

    def having(self, *roles: Role) -> NDArray[np.bool_]:
        """For each sample, whether its event has one of the roles."""
        return np.array([each.role in roles for each in self.events], bool)[self.samples.event]

    @staticmethod
    def join(parts: Sequence[Batch]) -> Batch:
        """The parts must be of one sampler or one file."""
        return replace(
            parts[0],
            samples=Samples.join([part.samples for part in parts]),
            mappings=tuple(each for part in parts for each in part.mappings),
            tasks=tuple(each for part in parts for each in part.tasks),
            lost=sum(part.lost for part in parts),
            throttled=sum(part.throttled for part in parts),
            raw=b"".join(part.raw for part in parts),
        )


@dataclass(frozen=True)
class Recording(Batch):
    """A whole file, with what it says of the run and the computer. Samples keep its order."""

    command: tuple[str, ...] = ()  # perf's own command line; the program's comes at its end
    node_of_cpu: dict[int, int] = field(default_factory=dict)
    cpus: int | None = None
    processor: str | None = None  # the model's name
    architecture: str | None = None  # as in `uname -m`
    build_ids: dict[str, str] = field(default_factory=dict)  # by path; also in the mappings
    warnings: tuple[str, ...] = ()  # sentences on what could not be read, as of a file cut short
    details: Details | None = None  # only if it was read packed; `samples` are then the contexts
