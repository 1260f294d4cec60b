"""Tells apart what the programs of a co-run have in common: memory, and the caches' totals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.tabulate import tabulate
from whymiss.pipeline.together import program_of
from whymiss.profile.writer import Run, Table
from whymiss.simulate.placement import Placement

Row = dict[str, Any]

_DRAM_COUNTS = "requests", "row_conflicts", "thread_conflicts", "process_conflicts"


def tabulate_together(outcomes: Sequence[Outcome]) -> list[Run]:
    count = len(outcomes)
    runs = [tabulate(_own_part(each, number, count)) for number, each in enumerate(outcomes)]
    for run in runs[1:]:
        for name in "levels", "dram_banks", "dram_totals":  # the first has those of all
            del run.tables[name]
    return runs


def _own_part(outcome: Outcome, number: int, programs: int) -> Outcome:
    tables = {}
    for name, table in vars(outcome.results.placement).items():
        is_own = program_of(table["process"], programs) == number
        tables[name] = {key: column[is_own] for key, column in table.items()}
    return replace(outcome, results=replace(outcome.results, placement=Placement(**tables)))


def measure(outcomes: Sequence[Outcome]) -> list[Row]:
    """Of programs that ran together. Each bears the idle DRAM's energy in step with its time."""
    machine, usage = outcomes[0].machine, outcomes[0].results.dram
    assert usage
    ends = [max((thread.end for thread in each.threads), default=0) for each in outcomes]
    idle_energy = (usage.refresh_energy + usage.standby_energy) / max(sum(ends), 1)
    rows = []
    for number, (outcome, end) in enumerate(zip(outcomes, ends, strict=True)):
        is_own = program_of(usage.accounts["process"], len(outcomes)) == number
        rows.append(
            {
                "seconds": end / machine.hertz,
                "llc_misses": int(outcome.results.rows[f"l{len(machine.caches)}_misses"].sum()),
                **{name: int(usage.accounts[name][is_own].sum()) for name in _DRAM_COUNTS},
                "energy": float(usage.accounts["energy"][is_own].sum()) + idle_energy * end,
            }
        )
    return rows


def columns(rows: Sequence[Row]) -> Table:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
