"""Turns a run's counts into a short list of changes, each with its gain."""

from collections.abc import Sequence
from typing import cast

from whymiss.advise.findings.evidence import Evidence
from whymiss.machine import Machine
from whymiss.profile.writer import Run

__all__ = ["add_findings"]


def add_findings(
    run: Run,
    machine: Machine,
    trace: str | None,
    *,
    record_options: Sequence[str] = (),
    replay_options: Sequence[str] = (),
) -> None:
    """The options are the words that make `record` and `replay` repeat this run."""
    run.tables["findings"] = {}
    try:
        if "sample_events" in run.tables:
            from whymiss.advise.findings.sampled import advise

            advise(run, machine)
        else:
            _advise(run, machine, trace, record_options, replay_options)
    except Exception as error:  # the counts may have taken hours, and are good without advice
        note = f"A fault in whymiss left this profile without findings: {error!r}."
        notes = cast(Sequence[str], run.tables["notes"]["note"])
        run.tables["notes"] = {"note": [*notes, note]}


def _advise(
    run: Run,
    machine: Machine,
    trace: str | None,
    record_options: Sequence[str],
    replay_options: Sequence[str],
) -> None:
    evidence = Evidence(run, machine)
    if evidence.matters(evidence.memtime):  # a brief run does not wait for these imports
        from whymiss.advise.findings.commands import Commands
        from whymiss.advise.findings.ranking import rank_findings
        from whymiss.advise.findings.table import findings_table

        commands = Commands(run, trace, record_options, replay_options)
        run.tables["findings"] = findings_table(rank_findings(evidence), commands)
    seconds = evidence.seconds if run.rank or trace else None  # to weigh ranks and traces by
    run.tables["runs"] = {**run.tables["runs"], "advised": [True], "model_seconds": [seconds]}
