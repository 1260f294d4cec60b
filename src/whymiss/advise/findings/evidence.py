"""All that the detectors know of a run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from whymiss.advise.findings.uses import (
    Numbers,
    Use,
    Variable,
    by_variable,
    gather_uses,
    numbers,
    total,
    variables_by_object,
)
from whymiss.profile.writer import Coded
from whymiss.symbols.libraries import MPI_FILE

if TYPE_CHECKING:
    from whymiss.advise.findings.cure import Cure
    from whymiss.advise.timing import Workload
    from whymiss.machine import Machine
    from whymiss.profile.writer import Run

_COUNT = re.compile(r"loads|stores|memtime|(l\d+|llc|tlb\d*)_\w+|\w+_(misses|dram|faults)")
_KEYS = "process", "thread", "object_id", "loop"
_LEAST_SHARE = 0.005  # of memory time
_LEAST_SECONDS = 1e-4  # starting a process takes longer
_LEAST_PART = 0.03  # of a finding's memory time, for a variable to be named in it


class Evidence:
    def __init__(self, run: Run, machine: Machine) -> None:
        self._run, self.tables, self.machine = run, run.tables, machine
        self.costs = costs = run.tables["costs"]
        self.counts = {name: numbers(costs, name) for name in costs if _COUNT.fullmatch(name)}
        self.objects = numbers(costs, "object_id").astype(np.intp, copy=False)
        self.memtime = float(self.counts["memtime"][~self._is_in_mpi].sum())
        self.levels = range(1, len(machine.caches) + 1)
        self.line = machine.caches[0].line
        self.variables = variables_by_object(run.tables["objects"])
        self.uses: list[Use] = []
        self.use_of_row = np.full(len(self.objects), -1)
        if self.matters(self.memtime):
            self.uses, self.use_of_row = gather_uses(costs, self.counts, self.variables)

    def matters(self, memtime: float) -> bool:
        return memtime >= max(_LEAST_SHARE * self.memtime, _LEAST_SECONDS)

    def chief(self, uses: Sequence[Use]) -> dict[Variable, list[Use]]:
        """The uses by variable, less the small change; nothing if they hardly cost time."""
        whole = total(uses)
        if not self.matters(whole):
            return {}
        groups = by_variable(uses)
        least = min(_LEAST_PART, 0.5 / len(groups)) * whole
        return {variable: own for variable, own in groups.items() if total(own) >= least}

    def rows_of(self, uses: Iterable[Use]) -> Numbers:
        return np.flatnonzero(np.isin(self.use_of_row, [use.number for use in uses]))

    def rows_in(self, table: str, variables: Iterable[Variable]) -> Numbers:
        objects = [number for variable in variables for number in variable.objects]
        return np.flatnonzero(np.isin(numbers(self.tables[table], "object_id"), objects))

    def instructions_around(self, use: Use) -> float:
        """Of its loop, and of what that calls."""
        loops, workload = numbers(self.costs, "loop"), self._workload
        work = workload.column("instructions") + workload.column("called_instructions")
        return float(work[np.isin(loops, loops[self.rows_of([use])])].sum())

    def room(self, level: int) -> int:
        """The bytes in all instances of a cache that the threads have between them."""
        cache = self.machine.caches[level - 1]
        cores = numbers(self.tables["threads"], "core").tolist()
        return cache.size * max(len({core // cache.shared_by for core in cores}), 1)

    def gain(self, cure: Cure) -> tuple[float, float]:
        from whymiss.advise.timing import gain

        return gain(self._workload, cure.applied_to(self._workload))

    @property
    def seconds(self) -> float:
        from whymiss.advise.timing import seconds

        return seconds(self._workload)

    @cached_property
    def _workload(self) -> Workload:
        """Less what is inside MPI, where a rank polls for just as long as the others need."""
        from whymiss.advise.timing import Workload

        workload = Workload.of(self._run, self.machine)
        if not self._is_in_mpi.any():
            return workload
        columns = workload.costs.items()
        outside = ~self._is_in_mpi
        return workload.changed(**{name: c * outside for name, c in columns if name not in _KEYS})

    @cached_property
    def _is_in_mpi(self) -> Numbers:
        modules = self.costs["module"]
        if not self._run.rank or not isinstance(modules, Coded):
            return np.zeros(len(self.objects), bool)
        is_mpi = {name: bool(re.search(MPI_FILE, str(name))) for name in set(modules.values)}
        return np.array([is_mpi[name] for name in modules.values], bool).take(modules.codes)
