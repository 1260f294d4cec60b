"""All that is known once a profiled command has ended."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whymiss.events.sites import Sites
    from whymiss.machine import Machine
    from whymiss.simulate import Results
    from whymiss.symbols.names import Names


@dataclass
class ProcessInfo:
    number: int  # as in the results
    pid: int
    parent: int | None  # the parent's number
    executable: str


@dataclass
class Unfollowed:
    """A program that ran natively, so that none of its accesses were seen."""

    executable: str
    reason: str


@dataclass
class Outcome:
    command: list[str]
    machine: Machine
    sites: Sites
    names: Names
    results: Results
    exit_status: int  # the negative signal number if the program was killed
    partial: bool  # the program did not run to its end
    processes: list[ProcessInfo]
    unfollowed: list[Unfollowed]
    notes: list[str]  # a sentence for anything else that was not seen
    seconds: float  # wall time
