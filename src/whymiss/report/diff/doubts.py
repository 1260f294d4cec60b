"""Reasons to distrust the comparison of two profiles."""

import shlex
from collections.abc import Iterator

from whymiss.errors import WhymissError
from whymiss.events.controls import MEASURED_ONLY
from whymiss.profile.reader import Row
from whymiss.report import caveats
from whymiss.report.extract import Extract
from whymiss.text import plural, short

_SIMULATED = {"simulation", "replay"}
# Parts of a machine that have no effect on memtime.
_WITHOUT_EFFECT = {"name", "description", "sources", "core", "calibrated", "inventory"}
_MOST_FIGURES = 3


def require_comparable(before: Extract, after: Extract) -> None:
    for when, side in _named(before, after):
        if not (side.totals["memtime"] or 0) > 0:
            raise WhymissError(
                f"The profile {when} has no memory time on {short(side.machine)}; "
                "name one from a `run` or `replay` that measured something."
            )
    old, new = _source(before), _source(after)
    if old != new and {old, new} != _SIMULATED:
        raise WhymissError(
            f"The profiles have different sources ({old} and {new}), whose memory times are not "
            "comparable; make both with the same command."
        )


def obstacles(before: Extract, after: Extract) -> Iterator[str]:
    """What can hide a regression or feign one, so that a gate must not decide."""
    if figures := list(_differences(before.description, after.description)):
        listed = ", ".join(figures[:_MOST_FIGURES]) + ", ..." * bool(figures[_MOST_FIGURES:])
        yield f"The machines differ ({listed}); make both profiles with the same --machine."
    for when, side in _named(before, after):
        if side.profile.is_partial():
            yield f"The profile {when} is partial; profile the whole run."
    if _is_of_a_part(before) != _is_of_a_part(after):
        yield "Only one profile is of the whole run; measure the same part in both."
    old, new = _status(before), _status(after)
    if old != new:
        yield f"The program's exit status was {old} before and {new} after; make both runs succeed."


def warnings(before: Extract, after: Extract) -> Iterator[str]:
    old, new = before.first_run, after.first_run
    if after.sampler:
        yield "Samples vary from run to run, so a small change may be chance."
    elif old["source"] != new["source"]:
        yield "One profile is of a run and one of a replay, which schedule threads differently."
    if (first := _arguments(old)) != (second := _arguments(new)):
        yield f"The program's arguments differ: {first} before, {second} after."
    for noun in "thread", "rank":
        if (was := before.totals[f"{noun}s"]) != (now := after.totals[f"{noun}s"]):
            yield f"The program had {plural(was, noun)} before and {now} after."
    for when, side in _named(before, after):
        if side.estimation:
            yield f"The profile {when} is {side.estimation}."
        if side.has_changes:
            yield f"The profile {when} is of a what-if."
        for sentence in caveats.unseen(side.profile, side.machine):
            yield f"{when.capitalize()}: {sentence}"


def _named(before: Extract, after: Extract) -> list[tuple[str, Extract]]:
    return [("before", before), ("after", after)]


def _source(side: Extract) -> str:
    return f"{side.sampler} samples" if side.sampler else str(side.first_run["source"])


def _status(side: Extract) -> int:
    failed = side.rows("FROM runs WHERE machine = $1 AND exit_status != 0 ORDER BY run")
    return int(failed[0]["exit_status"]) if failed else 0


def _is_of_a_part(side: Extract) -> bool:
    return bool(side.rows("FROM notes WHERE machine = $1 AND starts_with(note, $2)", MEASURED_ONLY))


def _arguments(run: Row) -> str:
    return short(shlex.join((run["command"] or [])[1:])) or "none"


def _differences(old: object, new: object, name: str = "") -> Iterator[str]:
    """A figure that only one has is from another release of whymiss."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new and (name or key not in _WITHOUT_EFFECT):
                yield from _differences(old[key], new[key], f"{name}.{key}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{len(old)} and {len(new)} {name}"
        for index, pair in enumerate(zip(old, new, strict=False)):
            yield from _differences(*pair, f"{name}[{index}]")
    elif old != new:
        yield f"{name} {old} and {new}"
