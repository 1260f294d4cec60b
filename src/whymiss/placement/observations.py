"""What a policy is told, whether by the kernel or by the simulator. Times are in seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from whymiss.machine import Machine
from whymiss.machine.cpus import CpuMap

PAGE, HUGE_PAGE = 4096, 2 << 20
INTERVAL = 0.25  # between observations, by default
AWAKE = 0.1  # of the time; the kernel finds room for a thread that runs less
SWITCH = 20e-6  # to stop a thread and start it on another CPU

# One sample of a thread that waits for memory.
USE = np.dtype(
    [
        ("process", np.int64),
        ("thread", np.int64),
        ("address", np.int64),
        ("size", np.int64),  # of its page
        ("home", np.int64),
        ("seconds", np.float64),  # the waiting that it stands for, had the page been local
        ("is_movable", np.bool_),
    ],
    align=True,
)

Array = NDArray[Any]
Key = tuple[int, int]  # a process, and a thread of it


@dataclass(frozen=True)
class Layout:
    """A machine, as far as placement goes."""

    nodes: Mapping[int, int]  # these two are by CPU
    cores: Mapping[int, int]
    remoteness: float  # the latency of remote memory over that of local
    byte_cost: float  # of moving pages
    thread_cost: float  # of moving a thread, with the refilling of its private caches
    crowd: float  # the threads that it takes to use up a node's bandwidth

    @classmethod
    def of(cls, machine: Machine, cpus: CpuMap | None = None) -> Self:
        """`cpus` numbers them as Linux does, if not as the machine does."""
        every, core, memory = range(machine.cpus), machine.core, machine.memory
        remoteness = max(memory.remote_latency, 1) / max(memory.latency, 1)
        private = sum(cache.size for cache in machine.caches if cache.shared_by == 1)
        return cls(
            cpus.nodes if cpus else {cpu: machine.node_of(cpu) for cpu in every},
            cpus.cores if cpus else {cpu: machine.core_of(cpu) for cpu in every},
            remoteness,
            byte_cost=core.page_fault / machine.hertz / PAGE + remoteness / core.bandwidth,
            thread_cost=SWITCH + private / core.bandwidth,
            crowd=memory.bandwidth / core.bandwidth,
        )


class Task(NamedTuple):
    process: int
    thread: int
    cpu: int
    cpus: frozenset[int]  # where its cpuset and its own binding let it run
    memories: frozenset[int]  # the nodes that its cpuset allows
    busy: float  # since the last observation
    latency: float  # the mean of its accesses, in any unit that all tasks share; 0 if unknown

    @property
    def key(self) -> Key:
        return self.process, self.thread


class Observation(NamedTuple):
    seconds: float  # since the last
    tasks: Sequence[Task]
    uses: Array  # of USE
    speeds: Mapping[int, float]  # of the CPUs that do less than the best, which is 1
