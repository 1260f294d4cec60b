"""The cycles that one thread spends in one loop, if the rest of the machine leaves it alone."""

from typing import NamedTuple

import numpy as np

from whymiss.advise.timing.memory import Memory
from whymiss.advise.timing.shape import Floats
from whymiss.advise.timing.workload import Workload

LOADS_PER_CYCLE, ACCESSES_PER_CYCLE = 2, 3
SUSTAINED = 0.8  # of the issue width: real code competes for ports, and takes branches
ATOMIC_CYCLES = 19
MISPREDICTION_CYCLES = 16
WAITING_SHARE = 0.5  # of the window: the instructions that the scheduler can hold


class Assumptions(NamedTuple):
    """What counts cannot tell. Limits combine as a norm: 1 adds them, infinity takes the worst."""

    demand_overlap: float  # of the core's work with its own misses and page walks
    stream_overlap: float  # of all those with the movement of lines
    memory: float  # what misses cost, beside what the machine's description says
    mispredicted: float  # the share of branches on loaded data


class Loops:
    """For each task, the cycles that each resource would take if it were the only limit."""

    def __init__(self, workload: Workload) -> None:
        core, total = workload.machine.core, workload.total
        instructions = total("instructions")
        limits = [
            instructions / (SUSTAINED * core.issue_width),
            total("loads") / LOADS_PER_CYCLE,
            (total("loads") + total("stores")) / ACCESSES_PER_CYCLE,
            total("flops") / core.flops_per_cycle,
            total("divider_cycles"),
        ]
        self.issue: Floats = np.max(limits, axis=0)
        # A chain that starts afresh overlaps the last, as far as both can wait in the scheduler.
        at_once = 1 + total("chains") / np.maximum(instructions, 1) * core.window * WAITING_SHARE
        self.chain = total("chain_cycles") / at_once + total("atomics") * ATOMIC_CYCLES
        self.branches = total("data_branches") * MISPREDICTION_CYCLES
        self.faults = total("page_faults") * core.page_fault
        self.faults += total("huge_page_faults") * core.huge_page_fault
        self.memory = Memory(workload)

    def cycles(self, assumptions: Assumptions) -> Floats:
        memory, scale = self.memory, assumptions.memory
        wrong_turns = assumptions.mispredicted * (self.branches + scale * memory.exposed)
        order = assumptions.demand_overlap
        waits = _norm(order, scale * memory.misses, scale * memory.walks)
        demand = np.maximum(
            _norm(order, self.issue + wrong_turns, waits),
            # A chain leaves the core idle, so loads run far ahead of it.
            _norm(2 * order, self.chain + scale * memory.stalls + wrong_turns, waits),
        )
        cycles: Floats = (
            _norm(assumptions.stream_overlap, demand, scale * memory.moving) + self.faults
        )
        return cycles


def _norm(order: float, *limits: Floats) -> Floats:
    return np.asarray(np.linalg.norm(limits, order, axis=0))
