"""Findings as rows of a profile: one for each variable, so that each can be looked up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Protocol

from whymiss.advise.changes import parse_change
from whymiss.advise.findings.commands import Commands
from whymiss.advise.findings.finding import Gain
from whymiss.advise.findings.uses import Place, Variable
from whymiss.profile.writer import Table

# Nobody would type more, and all of them in each variable's row would grow as their square.
_MOST_CHANGES = 100
_NO_VARIABLE: Sequence[Variable | None] = [None]


class Advice(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def variables(self) -> Sequence[Variable]: ...
    @property
    def place(self) -> Place: ...
    @property
    def cause(self) -> str: ...
    @property
    def change(self) -> str: ...
    @property
    def what_if(self) -> Sequence[str]: ...


def findings_table(findings: Sequence[tuple[Advice, Gain]], commands: Commands | None) -> Table:
    """There are no commands if the program's own is unknown."""
    rows = [
        row
        for rank, (finding, gain) in enumerate(findings, 1)
        for row in _rows(rank, finding, gain, commands)
    ]
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}


def _rows(
    rank: int, finding: Advice, gain: Gain, commands: Commands | None
) -> Iterator[dict[str, object]]:
    changes, is_brief = list(finding.what_if), len(finding.what_if) <= _MOST_CHANGES
    commands = commands if changes and is_brief else None
    shared = {
        "rank": rank,
        "kind": finding.kind,
        **finding.place._asdict(),
        "advice": f"{finding.cause} {finding.change}",
        "cause": finding.cause,
        "change": finding.change,
        "gain_low": gain.low,
        "gain_high": gain.high,
        "certain": gain.is_certain,
        "minor": gain.is_minor,
        "record_command": commands and commands.record,
        "replay_command": commands and commands.replay(changes),
    }
    by_subject = defaultdict(list)
    for change in () if is_brief else changes:
        by_subject[parse_change(change).subject].append(change)
    for variable in finding.variables or _NO_VARIABLE:
        name = variable.name if variable else None
        yield shared | {
            "object": name,
            "variable_id": variable and variable.variable_id,
            "what_if": changes if is_brief else by_subject[" ".join((name or "").split())],
        }
