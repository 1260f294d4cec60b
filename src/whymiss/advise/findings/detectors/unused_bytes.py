"""Loops that fetch whole elements, and use only a little of each."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import (
    Numbers,
    Use,
    Variable,
    by_function,
    by_variable,
    footprint,
    hottest_place,
    total,
)
from whymiss.advise.findings.wording import (
    Language,
    language_of,
    listed,
    names,
    outer_index,
    struct_of,
    what_ifs,
)
from whymiss.text import short

_LONGEST_PERIOD = 1 << 16
MOST_UNROLLED = 8
_HOT = 0.15  # how often a byte is used, beside the most used
_FITS = 0.75  # of a cache


class _Loop(NamedTuple):
    uses: list[Use]  # of the hot bytes
    is_hot: Numbers  # by byte of an element


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    every_use = by_variable(evidence.uses)
    for variable, own in by_variable(uses).items():
        if not evidence.matters(total(own)) or not (period := _period(variable, own)):
            continue
        loops = [_hot_part(group, period) for group in by_function(own)]
        loops = [loop for loop in loops if 2 * loop.is_hot.sum() <= _fetched(evidence, loop)]
        # If most of its time goes on loops that use it all, they would pay for the change.
        if 2 * sum(total(loop.uses) for loop in loops) > total(every_use[variable]):
            yield _finding(evidence, variable, loops, period)


def _period(variable: Variable, uses: Sequence[Use]) -> int | None:
    """The size of a struct, or else of the rows of which the hottest use skips a part."""
    if any(use.field for use in uses):
        period = variable.element_size or 0
    else:
        period = abs(uses[0].stride or 0)
        period *= bool(period and uses[0].step and uses[0].step % period == 0)
    return period if 0 < period <= min(_LONGEST_PERIOD, variable.size // 2) else None


def _hot_part(uses: Sequence[Use], period: int) -> _Loop:
    touched = [_touched(use, period) for use in uses]
    rates = [use.accesses * use.size / each.sum() for use, each in zip(uses, touched, strict=True)]
    heat = sum((rate * each for rate, each in zip(rates, touched, strict=True)), np.zeros(period))
    is_hot = heat >= _HOT * heat.max()
    return _Loop(
        [use for use, each in zip(uses, touched, strict=True) if is_hot[each].all()], is_hot
    )


def _touched(use: Use, period: int) -> Numbers:
    touched: Numbers = (np.arange(period) - use.low) % math.gcd(use.step, period) < use.size
    return touched


def _fetched(evidence: Evidence, loop: _Loop) -> int:
    """The bytes of an element that come with its hot ones."""
    lines = np.unique(np.flatnonzero(loop.is_hot) // evidence.line)
    return min(len(loop.is_hot), len(lines) * evidence.line)


def _finding(evidence: Evidence, variable: Variable, loops: list[_Loop], period: int) -> Finding:
    uses = [use for loop in loops for use in loop.uses]
    loops = [loop for loop in loops if total(loop.uses) >= _HOT * total(loops[0].uses)]
    place, used = hottest_place(loops[0].uses), int(loops[0].is_hot.sum())
    together = int(np.any([loop.is_hot for loop in loops], axis=0).sum())
    own_fields, all_fields = _fields(loops[0].uses), _fields([u for e in loops for u in e.uses])
    language = language_of(place, [variable])
    record = "derived type" if language == Language.FORTRAN else "struct"
    if not own_fields:
        kept, verb, options = used, "transpose", f"row={period} element={loops[0].uses[0].size}"
        index = outer_index(language)
        change = f"Store those bytes side by side: make the index that picks them the {index}."
    elif 2 * together <= period:
        kept, verb, options = together, "split", f"hot={','.join(all_fields)}"
        change = (
            f"Split {struct_of(variable)} in two: keep {listed(all_fields)} in one "
            f"array, and move the other members to a second {record} in a parallel array."
        )
    else:
        kept, verb, options = used, "to-arrays", ""
        change = f"Turn {short(variable.name)} into an array for each member."
    part = f"{listed(own_fields)}, {used} of the {period} bytes of each element"
    return Finding(
        "unused_bytes",
        [variable],
        place,
        f"{place} uses only {part if own_fields else f'{used} in every {period:,} bytes'} of "
        f"{names([variable])}, so {1 - used / _fetched(evidence, loops[0]):.0%} of what it "
        "fetches is wasted.",
        change,
        _cure(evidence, uses, kept, period, kept / _fetched(evidence, loops[0])),
        uses,
        what_ifs(verb, [variable], options),
    )


def _fields(uses: Sequence[Use]) -> list[str]:
    """The outermost members, in their order in memory."""
    period = uses[0].variable.element_size or 1
    paths = (use.field or "" for use in sorted(uses, key=lambda use: use.low % period))
    members = (re.split(r"[.%[(]", part)[0] for path in paths for part in path.split("+"))
    return list(filter(None, dict.fromkeys(members)))


def _cure(evidence: Evidence, uses: Sequence[Use], kept: int, period: int, share: float) -> Cure:
    """A sweep fetches less. Scattered accesses gain as far as more of what is left fits a cache."""
    sweeps = [use for use in uses if 0 < abs(use.stride or 0) <= MOST_UNROLLED * period]
    cure = Cure.of(evidence, uses)
    for level in evidence.levels:
        cure.keep(level, cure.by_row(sweeps, lambda _: min(share, 1), 1))
    cure.stream(cure.by_row(sweeps, lambda use: abs(use.stride or 0) * kept / period, np.inf))
    scattered = [use for use in uses if use.stride == 0]
    cure.shrink(footprint(uses), cure.by_row(scattered, lambda _: min(share, 1), 1))
    variable = uses[0].variable
    beside = (use for use in evidence.uses if use.function == uses[0].function)
    left = footprint(use for use in beside if use.variable is not variable)
    left += footprint(uses) * kept // period
    for level in evidence.levels:
        if left <= _FITS * evidence.room(level):
            cure.remove(level, "capacity")
    return cure
