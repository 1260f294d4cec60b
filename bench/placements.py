"""Simulated workloads, and what each policy and the best fixed placement gain on them."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import whymiss
from whymiss.advise.changes import parse_change
from whymiss.advise.timing import Workload, seconds
from whymiss.machine import load_machine
from whymiss.pipeline.drag import slowed
from whymiss.pipeline.model import Model
from whymiss.pipeline.replay import replay_trace
from whymiss.pipeline.tabulate import tabulate
from whymiss.whatif.balancing import try_policy
from whymiss.whatif.trial import try_changes

SOURCE = Path(__file__).parent / "programs" / "placements.c"
MACHINE = Path(__file__).parent / "small-caches.toml"


class Case(NamedTuple):
    name: str
    threads: int
    bind: str = "compact"
    slow: tuple[str, ...] = ()
    best_bind: str = "compact"  # with hindsight
    best_pages: str = "best-node"


CASES = (
    Case("serial-touch", 8),
    Case("moving-phases", 8, best_bind="spread"),
    Case("shared", 8, best_pages="interleave"),
    Case("slow-core", 6, slow=("1=0.5",), best_bind="0,2-7"),
    Case("two-programs", 4, bind="spread"),
    Case("well-placed", 8),
)
UNSEEN = Case("handed-over", 8), Case("scattered", 8)  # no policy is to be tuned on these


class Recorded:
    def __init__(self, case: Case, program: Path, directory: Path) -> None:
        self.case, self.trace = case, directory / f"{case.name}.trace"
        command = [str(program), case.name, str(case.threads)]
        whymiss.record(command, threads=8, output=self.trace, force=True)
        model = Model(load_machine(str(MACHINE)), case.bind)
        self._model = slowed(model, case.slow) if case.slow else model
        [outcome] = replay_trace(self.trace, [self._model])
        self._seconds = seconds(Workload.of(tabulate(outcome), outcome.machine))

    def balanced(self, policy: str) -> float:
        """The speed-up, with the cost of the moves."""
        [run] = try_policy(self.trace, [self._model], policy, None, lambda accesses: None)
        return self._seconds / run.tables["balancing"]["seconds"][0]

    def fixed(self, bind: str, pages: str) -> float:
        """The speed-up of a run that is placed so from its start, at no cost."""
        model = replace(self._model, bind=bind)
        [run] = try_changes(self.trace, [model], [parse_change(f"{pages} data")])
        return self._seconds / seconds(Workload.of(run, model.machine))

    def best_fixed(self) -> float:
        binds = {"compact", "spread", self.case.best_bind}
        return max(
            self.fixed(bind, pages) for bind in binds for pages in ("best-node", "interleave")
        )
