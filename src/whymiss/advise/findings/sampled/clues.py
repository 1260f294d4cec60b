"""All that the detectors know of a sampled run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whymiss.advise.findings.finding import Gain
from whymiss.advise.findings.uses import (
    Numbers,
    Place,
    Use,
    Variable,
    by_variable,
    cell,
    gather_uses,
    total,
    variables_by_object,
)
from whymiss.kernel.processor import IS_X86
from whymiss.machine import Machine
from whymiss.profile.sample_views import FEW_SAMPLES
from whymiss.profile.writer import Run
from whymiss.symbols.module import Modules

if TYPE_CHECKING:
    from whymiss.symbols.x86.walks import Walk

_COUNTS = "memtime", "samples", "remote_memtime", "loads", "stores", "tlb_misses", "llc_misses"
_LEAST_SHARE = 0.03  # of memory time
_OVERLAP = 4  # loads whose latencies may pass at once


class Lead(NamedTuple):
    """A finding, before its gain is worked out."""

    kind: str
    variables: Sequence[Variable]
    place: Place
    cause: str
    change: str
    uses: Sequence[Use]
    speed_ups: tuple[float, float]  # of the time that is at stake, at least and at most
    what_if: Sequence[str] = ()
    is_certain: bool = True
    memtime: float | None = None  # at stake, if not all that of the uses


class Clues:
    def __init__(self, run: Run, machine: Machine) -> None:
        self.tables, self.machine, self.line = run.tables, machine, machine.caches[0].line
        self._costs = costs = run.tables["costs"]
        self.sampler = cell(run.tables["runs"], "sampler", 0)
        counts = {name: self.column("costs", name) for name in _COUNTS if name in costs}
        self.memtime = float(counts["memtime"].sum())
        self.variables = variables_by_object(run.tables["objects"])
        for variable in self.variables.values():  # without a log, that is how a large block looks
            variable.is_data |= variable.storage == "mapping" and variable.size > 0
        self.uses: list[Use] = []
        if self.memtime and self.sampler != "faults":
            self.uses, self._use_of_row = gather_uses(costs, counts, self.variables)

    def column(self, table: str, name: str) -> Numbers:
        """With 0 for NULL."""
        return np.asarray(np.ma.filled(np.asanyarray(self.tables[table][name]), 0))

    def rows_in(self, table: str, variable: Variable) -> Numbers:
        if not self.tables.get(table):
            return np.zeros(0, np.intp)
        return np.flatnonzero(np.isin(self.column(table, "object_id"), variable.objects))

    def matters(self, memtime: float, samples: float) -> bool:
        return memtime >= _LEAST_SHARE * self.memtime and samples >= FEW_SAMPLES

    def chief(self, uses: Iterable[Use]) -> dict[Variable, list[Use]]:
        """By variable, for those on which they cost enough."""
        groups = by_variable(uses).items()
        return {key: own for key, own in groups if self.matters(total(own), total(own, "samples"))}

    def knows(self, use: Use, column: str) -> bool:
        return column in self._costs and cell(self._costs, column, self._row(use)) is not None

    def walk(self, use: Use) -> Walk | None:
        if not IS_X86:
            return None
        from whymiss.symbols.x86.walks import walk_at

        path, address = (cell(self._costs, name, self._row(use)) for name in ("module", "address"))
        module = Modules()[path] if path and address else None
        return walk_at(module.elf, address) if module else None

    def gain(self, lead: Lead) -> Gain:
        """By Amdahl's law, for the least and the most of the run that the time can be."""
        shares = self._shares(total(lead.uses) if lead.memtime is None else lead.memtime)
        pairs = zip(shares, lead.speed_ups, strict=True)
        low, high = (1 / (1 - share + share / speed_up) for share, speed_up in pairs)
        return Gain(low if lead.is_certain else 1.0, high, lead.is_certain)

    def _shares(self, memtime: float) -> tuple[float, float]:
        """Neither source sees time in the kernel or in waits, which only the wall clock bounds."""
        threads, most = self.tables["threads"], memtime / self.memtime
        if "started" not in threads or not len(self.column("threads", "started")):
            return 0, most
        lives = self.column("threads", "ended") - self.column("threads", "started")
        wall = cell(self.tables["runs"], "seconds", 0) or self.column("threads", "ended").max()
        samples = self.column("threads", "samples")
        cpus = len(np.unique(self.column("sample_groups", "cpu")))
        available = max(wall * min(samples.sum() / samples.max(), cpus), 1e-9)
        if self.sampler == "timer":
            most = memtime / self.column("threads", "cpu_seconds").sum()
            return min(memtime / available, most), most
        if "period" in self.tables["sample_rows"]:
            most = min(most, memtime / max(min(lives.sum(), available), 1e-9))
        return min(memtime / available, most) / _OVERLAP, most

    def _row(self, use: Use) -> int:
        return int((self._use_of_row == use.number).argmax())
