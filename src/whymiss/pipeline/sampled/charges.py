"""Which samples are accesses, and how much memory time each stands for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whymiss.machine import Machine
from whymiss.pipeline.sampled import served
from whymiss.pipeline.sampled.inputs import Access, Numbers
from whymiss.sampling.data_source import Kind, decode
from whymiss.sampling.samples import Event, Role

HARDWARE: tuple[Role, ...] = "loads", "stores", "accesses"
NANOSECOND = 1e-9


class Charges(NamedTuple):
    """Each array has a row for each sample, or for each group of like ones."""

    is_kept: Numbers  # a timer's all are: those that touch no memory show the rest of time
    access: Numbers  # of Access
    assumed: Numbers  # the latency of a sample that has none
    unit: float  # seconds in one period times one latency

    def memtime(self, burden: Numbers, untimed: Numbers) -> Numbers:
        """From the sum of periods times latencies, and that of the periods that have none."""
        return np.asarray((burden + untimed * self.assumed) * self.unit)


def roles_of(events: Sequence[Event], event: Numbers) -> Numbers:
    return np.array([each.role for each in events], object)[event]


def charges(
    sampler: str, roles: Numbers, data_source: Numbers, decoded: Numbers, machine: Machine
) -> Charges:
    """`sampler` is as in the `runs` table. `decoded` is what a timer's instructions access."""
    if sampler == "timer":
        is_kept = roles == "timer"
        access = decoded.astype(np.uint8) * is_kept
        return Charges(is_kept, access, (access != 0).astype(np.float64), NANOSECOND)
    if sampler == "faults":
        is_kept, cycles = roles == "faults", np.full(len(roles), float(machine.core.page_fault))
        return Charges(is_kept, is_kept.astype(np.uint8), cycles, 1 / machine.hertz)
    sources = decode(data_source)
    is_untold = (sources.kind == Kind.UNKNOWN) & ((roles != "accesses") | (data_source == 0))
    is_store = (sources.kind == Kind.STORE) | is_untold & (roles == "stores")
    is_kept = np.isin(roles, HARDWARE) & (is_store | is_untold | (sources.kind == Kind.LOAD))
    access = np.where(is_store, Access.STORE, Access.LOAD).astype(np.uint8) * is_kept
    return Charges(is_kept, access, served.assumed_latency(sources, machine), 1 / machine.hertz)
