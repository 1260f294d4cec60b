"""Findings from samples.

A sample shows where time goes, and the code shows how it walks memory. Neither shows what a change
would save, so each detector gives the range by which such a change speeds such code up.
"""

from typing import cast

from whymiss.advise.findings.commands import Commands
from whymiss.advise.findings.sampled import layout, placement, sharing
from whymiss.advise.findings.sampled.clues import Clues
from whymiss.advise.findings.table import findings_table
from whymiss.machine import Machine
from whymiss.profile.writer import Run

# Each sees only the uses that no earlier one has explained.
_DETECTORS = (
    sharing.detect,
    layout.across_rows,
    layout.unused_bytes,
    layout.page_walks,
    placement.detect,
    layout.scattered,
)


def advise(run: Run, machine: Machine) -> None:
    clues = Clues(run, machine)
    uses, rated = clues.uses, []
    for detect in _DETECTORS:
        for lead in list(detect(clues, uses)):
            if not (gain := clues.gain(lead)).is_negligible:
                rated.append((lead, gain))
                uses = [use for use in uses if use not in lead.uses]
    [command] = cast(list[list[str]], run.tables["runs"]["command"])
    commands = Commands(run, None, (), ()) if command else None
    run.tables["findings"] = findings_table(sorted(rated, key=lambda each: each[1].order), commands)
    run.tables["runs"] = {**run.tables["runs"], "advised": [True]}
