"""Seconds and gains, as ranges over what counts cannot tell."""

import math

import numpy as np

from whymiss.advise.timing.loops import Assumptions, Loops
from whymiss.advise.timing.threads import bandwidth_floor, elapsed
from whymiss.advise.timing.workload import Workload

WIDEST_RANGE = 1.9  # of a gain, high over low; under 2 so that it still is after rounding
LEAST_DOUBT = 0.7  # as a share of the logarithm of a gain
MOST_SPARED = 0.99
ASSUMPTIONS = (
    Assumptions(demand_overlap=1.8, stream_overlap=4, memory=1, mispredicted=0.2),  # the likeliest
    Assumptions(demand_overlap=4, stream_overlap=10, memory=0.7, mispredicted=0.5),
    Assumptions(demand_overlap=4, stream_overlap=10, memory=1.4, mispredicted=0.02),
    Assumptions(demand_overlap=1.5, stream_overlap=3, memory=1.3, mispredicted=0.02),
)


def seconds(workload: Workload) -> float:
    """The likeliest run time, less system calls and input and output."""
    return _estimates(workload)[0]


def gain(before: Workload, after: Workload) -> tuple[float, float]:
    """The least and the greatest likely speed-up of the whole run."""
    pairs = zip(_estimates(before), _estimates(after), strict=True)
    logs = [math.log(old / new) if old and new else 0 for old, new in pairs]
    widest = math.log(WIDEST_RANGE)
    doubt = min(LEAST_DOUBT * abs(logs[0]), widest / 2)
    low, high = min(*logs, logs[0] - doubt), max(*logs, logs[0] + doubt)
    if (width := high - low) > widest:
        low, high = (logs[0] + (end - logs[0]) * widest / width for end in (low, high))
    return math.exp(low), math.exp(high)


def _estimates(workload: Workload) -> list[float]:
    if not workload.estimates:
        shape, machine, loops = workload.shape, workload.machine, Loops(workload)
        floor = bandwidth_floor(shape, machine, loops.memory.bytes, loops.memory.remote_share)
        for assumptions in ASSUMPTIONS:
            tasks = loops.cycles(assumptions) / machine.hertz * shape.slowdown[shape.task_thread]
            tasks *= np.maximum(floor / np.maximum(shape.most_in_loop(tasks), 1e-12), 1)
            whole = elapsed(shape, tasks, shape.computed)
            if workload.spared:
                clocked = elapsed(shape, tasks, np.zeros(shape.threads))
                whole -= clocked * min(workload.spared, MOST_SPARED)
            workload.estimates.append(whole)
    return workload.estimates
