"""The costs of two profiles, lined up."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.profile.reader import Profile, Row, open_profile
from whymiss.report import breakdown, variables
from whymiss.report.compare import COUNTS
from whymiss.report.diff import doubts, matching
from whymiss.report.extract import Extract, choose_machine
from whymiss.text import short

_MEASURES = "memtime", *COUNTS.values()
_ROUNDING = 1e-9  # of the total: sums of seconds differ in their last bits


@dataclass(frozen=True)
class Change:
    """Of a variable, a function or the whole run. The side on which it is absent is None."""

    name: str
    name_before: str | None
    before: Row | None
    after: Row | None
    percent: float  # what it adds to the whole run's memory time; negative for a gain
    error: float | None = None  # how far that may be out, if --fast estimated either side


@dataclass(frozen=True)
class MachineDiff:
    machine: str
    total: Change
    variables: list[Change]  # the greatest change first, whether for better or worse
    functions: list[Change]


@dataclass(frozen=True, repr=False)
class Diff:
    before: Path
    after: Path
    machines: list[MachineDiff]
    obstacles: list[str]  # why no gate may rest on it
    warnings: list[str]

    def regressions(self, fail_over: float) -> list[MachineDiff]:
        """The machines on which memory time grew by more than that percentage, beyond doubt."""
        if not 0 <= fail_over < float("inf"):
            raise WhymissError(f"The limit is {fail_over}; give a percentage of 0 or more.")
        if self.obstacles:
            raise WhymissError(self.obstacles[0])
        limit = fail_over + 100 * _ROUNDING
        return [
            each for each in self.machines if each.total.percent - (each.total.error or 0) > limit
        ]

    def __repr__(self) -> str:
        totals = (f"{each.total.percent:+.1f}% on {each.machine!r}" for each in self.machines)
        return f"<Diff: memory time {', '.join(totals)}>"

    def _repr_markdown_(self) -> str:
        from whymiss.report.diff.formats import markdown

        return markdown(self)


def compare_profiles(before: Path, after: Path, machine: str | None = None) -> Diff:
    diff = Diff(before, after, [], [], [])
    with open_profile(before) as old, open_profile(after) as new:
        for names in _pair_machines(diff, old, new, machine):
            sides = Extract(old, names[0]), Extract(new, names[1])
            doubts.require_comparable(*sides)
            diff.obstacles.extend(s for s in doubts.obstacles(*sides) if s not in diff.obstacles)
            diff.warnings.extend(s for s in doubts.warnings(*sides) if s not in diff.warnings)
            diff.machines.append(_compare(*sides))
    return diff


def _pair_machines(
    diff: Diff, old: Profile, new: Profile, wanted: str | None
) -> list[tuple[str, str]]:
    first, second = old.machines(), new.machines()
    if wanted is not None:
        return [
            (choose_machine(first, wanted, diff.before), choose_machine(second, wanted, diff.after))
        ]
    if len(first) == len(second) == 1:
        return [(first[0], second[0])]
    if not (common := [name for name in second if name in first]):
        raise WhymissError(
            "The profiles have no machine in common; make both with the same --machine."
        )
    if others := [short(name) for name in first + second if name not in common]:
        diff.warnings.append(f"Left out, as only one profile has it: {', '.join(others)}.")
    return [(name, name) for name in common]


def _compare(before: Extract, after: Extract) -> MachineDiff:
    whole = before.totals["memtime"]

    def change(name: str, name_before: str | None, old: Row | None, new: Row | None) -> Change:
        share = (((new and new["memtime"]) or 0) - ((old and old["memtime"]) or 0)) / whole
        percent = 100 * share if abs(share) > _ROUNDING else 0.0
        errors = [e for row in (old, new) if row and (e := row.get("memtime_error")) is not None]
        error = 100 * math.hypot(*errors) / whole if errors else None
        return Change(name, name_before, _costs(old), _costs(new), percent, error)

    def changes(
        parts_of: Callable[[Extract], list[matching.Part]],
        names_of: Callable[[Sequence[Row]], Iterator[str]],
    ) -> list[Change]:
        sides = parts_of(before), parts_of(after)
        names: dict[int, str] = {}
        for parts in sides:
            names |= dict(zip(map(id, parts), names_of([part.row for part in parts]), strict=True))
        found = [
            change(names[id(new or old)], names.get(id(old)), old and old.row, new and new.row)
            for old, new in matching.match(*sides)
        ]
        return sorted(found, key=lambda each: (-abs(each.percent), each.name))

    return MachineDiff(
        " -> ".join(dict.fromkeys((before.machine, after.machine))),
        change("whole run", "whole run", _totals(before), _totals(after)),
        changes(matching.variables_of, variables.names),
        changes(matching.functions_of, _function_names),
    )


def _totals(side: Extract) -> Row:
    return side.totals | {"memtime_error": breakdown.total_error(side.profile, side.machine)}


def _costs(row: Row | None) -> Row | None:
    return row and {measure: row[measure] for measure in _MEASURES}


def _function_names(rows: Sequence[Row]) -> Iterator[str]:
    uses = Counter(row["function"] for row in rows)
    for row in rows:
        module = Path(row["module"] or "").name
        yield short(row["function"]) + (f" ({module})" if uses[row["function"]] > 1 else "")
