"""Findings as rows of a profile: one for each variable, so that each can be looked up."""

from collections.abc import Sequence
from typing import Protocol

from whymiss.advise.findings.commands import Commands
from whymiss.advise.findings.finding import Gain
from whymiss.advise.findings.uses import Place, Variable
from whymiss.profile.writer import Table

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
        {
            "rank": rank,
            "kind": finding.kind,
            "object": variable and variable.name,
            "variable_id": variable and variable.variable_id,
            **finding.place._asdict(),
            "advice": f"{finding.cause} {finding.change}",
            "cause": finding.cause,
            "change": finding.change,
            "gain_low": gain.low,
            "gain_high": gain.high,
            "certain": gain.is_certain,
            "minor": gain.is_minor,
            "what_if": list(finding.what_if),
            "record_command": commands.record if commands and finding.what_if else None,
            "replay_command": commands and commands.replay(finding.what_if),
        }
        for rank, (finding, gain) in enumerate(findings, 1)
        for variable in finding.variables or _NO_VARIABLE
    ]
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}
