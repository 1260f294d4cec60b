"""A run as the time model sees it: counts that a change alters, and a shape that it keeps."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from whymiss.advise.timing.shape import Floats, Shape

if TYPE_CHECKING:
    from whymiss.machine import Machine
    from whymiss.profile.writer import Run

# The columns that grow with the number of times that an instruction ran.
WORK = (
    *("loads", "stores", "instructions", "called_instructions", "flops", "divider_cycles"),
    *("chain_cycles", "chains", "dependent_loads", "data_branches", "atomics", "streamed_bytes"),
)


@dataclass(frozen=True, eq=False)
class Workload:
    machine: Machine
    costs: dict[str, Floats]  # the numeric columns of the run's costs, row for row
    shape: Shape
    spared: float = 0  # the share of the run that went on waits which have been cured
    # The seconds under each set of assumptions, once they have been worked out.
    estimates: list[float] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, run: Run, machine: Machine) -> Workload:
        columns = run.tables["costs"].items()
        costs = {name: column for name, column in columns if isinstance(column, np.ndarray)}
        return cls(machine, costs, Shape(run, costs, machine))

    def changed(self, **columns: Floats) -> Workload:
        return replace(self, costs=self.costs | columns)

    def cured(self, waits: float) -> Workload:
        """With the run shorter by this many seconds of the threads' simulated clocks."""
        share = waits / self.shape.span if self.shape.span else 0
        return replace(self, spared=self.spared + share)

    def column(self, name: str) -> Floats:
        """Zeros if the run has no such column."""
        return self.costs[name] if name in self.costs else np.zeros(len(self.costs["loads"]))

    def counts(self, name: str) -> Floats:
        """The part of a column that the model reads."""
        return self.costs[name][self.shape.rows] if name in self.costs else self.shape.zeros

    def total(self, name: str) -> Floats:
        """A column's sum for each task."""
        return self.shape.by_task(self.counts(name))
