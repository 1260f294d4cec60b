"""The part of `replay` that runs programs side by side, or divides the machine among threads."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from whymiss.advise.changes import Change, Verb
from whymiss.api import arguments
from whymiss.errors import WhymissError

if TYPE_CHECKING:
    from whymiss.pipeline.model import Model
    from whymiss.profile.writer import Run


def is_co_run(traces: int, together: bool, changes: Sequence[Change], **others: object) -> bool:
    """`others` are the options that a co-run cannot have."""
    partition = next((change for change in changes if change.verb == Verb.PARTITION), None)
    if not together and not partition:
        return False
    if partition and traces > 1 and not together:
        raise partition.refusal("these traces would be replayed apart; add --together.")
    if not partition and traces < 2:
        raise WhymissError("--together needs two traces or more; one may be given twice.")
    if flag := arguments.first_given(others):
        what = "--together" if together else "A partition"
        raise WhymissError(f"{what} cannot be combined with {flag}; leave out {flag}.")
    return True


def co_runs(
    traces: Sequence[Path],
    models: Sequence["Model"],
    specs: Sequence[str],
    changes: Sequence[Change],
    progress: Callable[[int], None],
) -> list["Run"]:
    from whymiss.advise.findings import add_findings
    from whymiss.whatif.co_runs import co_run

    runs = []
    by_model = co_run(traces, models, changes, progress)
    for model, spec, programs in zip(models, specs, by_model, strict=True):
        again = arguments.words(machine=spec, bind=model.bind)
        for trace, run in zip(traces, programs, strict=True):
            add_findings(run, model.machine, str(trace), replay_options=again)
        runs += programs
    return runs
