"""A loop that walks an array across its rows, and loses each line before it uses the rest."""

import math
from collections.abc import Iterator, Mapping, Sequence

from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import (
    Place,
    Use,
    Variable,
    by_function,
    by_variable,
    hottest_place,
)
from whymiss.advise.findings.wording import (
    agreeing,
    inner_index,
    language_of,
    listed,
    names,
    what_ifs,
)

_WASTE = 2  # lines fetched, over those that a walk along the rows would fetch
_FAR_APART = 50  # instructions
_FEWEST_ROWS = 16
_POINTER = 8  # bytes


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    for group in by_function(use for use in uses if _crosses_rows(use, evidence)):
        if not (chief := evidence.chief(group)):
            continue
        variables, place = list(chief), hottest_place(group)
        cure = Cure.of(evidence, group)
        cure.stream(cure.by_row(group, _advance, 0))
        index = inner_index(language_of(place, variables))
        yield Finding(
            "stride",
            variables,
            place,
            _cause(chief, evidence.line),
            f"Interchange the loops, so that the innermost runs over the {index} index; "
            f"or transpose {agreeing(variables, 'the array', 'the arrays')}.",
            cure,
            group,
            [change for own in chief.values() for change in _what_if(own, evidence)],
        )


def _cause(chief: Mapping[Variable, Sequence[Use]], line: int) -> str:
    """The figures are those of the costliest variable, and of any that are walked just like it."""
    walks = {variable: (row_bytes(own), hottest_place(own)) for variable, own in chief.items()}
    first = next(iter(chief.values()))[0]
    row, place = walks[first.variable]
    alike = [variable for variable, walk in walks.items() if walk == (row, place)]
    others = [f"{names([each])} at {walks[each][1]}" for each in walks if each not in alike]
    how = f"in steps of {row:,} bytes" if row else "from each row's block to the next"
    harm = "most steps are to another page, and miss the TLB"
    if _wastes_lines(first, line):
        harm = (
            f"each {line}-byte line is evicted before the rest of it is used, and is fetched "
            f"{_waste(first, line):.0f} times"
        )
    return (
        f"{names(alike)} {agreeing(alike, 'is', 'are')} walked {how} at {place}, so {harm}."
    ) + (f" The same happens to {listed(others)}." if others else "")


def _what_if(uses: Sequence[Use], evidence: Evidence) -> list[str]:
    """To transpose the array for some loops alone is to interchange them."""
    first, row = uses[0], row_bytes(uses)
    if not row or first.high - first.low < row:  # each row is a block of its own
        return []
    options = f"row={row}"
    if _advance(first) != first.variable.element_size:
        options += f" element={_advance(first)}"
    if code := _code(first, evidence):
        options += f" in={code}"
    return what_ifs("transpose", [first.variable], options)


def _code(first: Use, evidence: Evidence) -> str | None:
    """The function; or the lines that cross rows, if it has others that run along them."""
    beside = (use for use in by_variable(evidence.uses)[first.variable] if use.stride)
    across: set[Place] = set()
    along: set[Place] = set()
    for use in beside:
        if use.function == first.function and use.place.line:
            (across if abs(use.stride or 0) >= evidence.line else along).add(use.place)
    return ",".join(sorted(set(map(str, across)))) if across and along - across else first.function


def row_bytes(uses: Sequence[Use]) -> int:
    """The stride of the first, unless the compiler has unrolled its loop over several rows."""
    stride = abs(uses[0].stride or 0)
    starts = sorted({use.low for use in uses if use.stride == uses[0].stride})
    gaps = (start - starts[0] for start in starts[1:])
    return math.gcd(
        stride, *(gap for gap in gaps if stride % gap == 0 and 16 * gap >= stride > 512)
    )


def _crosses_rows(use: Use, evidence: Evidence) -> bool:
    line = evidence.line
    return (
        0 < use.step < line
        and use["l1_capacity"] > max(use["l1_conflict"], use["l1_coherence"], use["l1_cold"] / 2)
        and (abs(use.stride or 0) >= line or _visits_blocks_in_turn(use, evidence))
        and (_wastes_lines(use, line) or _waits_for_pages(use, evidence))
    )


def _waits_for_pages(use: Use, evidence: Evidence) -> bool:
    """A short column keeps its lines cached. Its TLB misses overlap, unless they are far apart."""
    if 2 * use["tlb1_misses"] <= use.accesses:
        return False
    return evidence.instructions_around(use) > _FAR_APART * use.accesses


def _visits_blocks_in_turn(use: Use, evidence: Evidence) -> bool:
    """Rows that were allocated one by one have no stride, but the array of their pointers has."""
    rows = use.variable.blocks
    if use.stride != 0 or not _FEWEST_ROWS <= rows <= use.variable.size // evidence.line:
        return False
    return any(
        other.function == use.function
        and other.size == _POINTER <= abs(other.stride or 0) < evidence.line
        and _is_about(other.accesses, use.accesses)
        and _is_about((other.high - other.low) / abs(other.stride or 1), rows)
        for other in evidence.uses
    )


def _is_about(one: float, other: float) -> bool:
    return other / 2 < one < 2 * other


def _wastes_lines(use: Use, line: int) -> bool:
    return _waste(use, line) >= 0.9 * _WASTE


def _advance(use: Use) -> int:
    """From one access to the next, once the loops are interchanged."""
    return max(use.step, use.size)


def _waste(use: Use, line: int) -> float:
    return min(use.fetched(1) / max(use.accesses, 1), 1) * line / _advance(use)
