"""Data that would fit a cache, but crowds into a few of its sets."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.detectors.stride import row_bytes
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import Use, Variable, grouped, hottest_place, total
from whymiss.advise.findings.wording import (
    Language,
    inner_index,
    language_of,
    names,
    share,
    what_ifs,
)

_CROWDING = 4  # a pitch is to blame if it leaves only one set in this many, or fewer
_REFETCHED = 1.5  # lines that a stream fetches, over those that it passes


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    """Conflicts without a pattern come from the frames that pages happen to get."""
    for level in evidence.levels:
        by_pitch: defaultdict[int, list[Use]] = defaultdict(list)
        clashing: list[Use] = []
        crowded = [use for use in uses if use.is_mostly(level, "conflict")]
        for own in grouped(crowded, lambda use: (use.function, use.variable)).values():
            if pitch := _pitch(evidence, own, level):
                by_pitch[pitch] += own
            else:
                clashing += (use for use in own if _clashes(evidence, use, level))
        for pitch, group in by_pitch.items():
            if variables := list(evidence.chief(group)):
                yield _between_rows(evidence, group, level, variables, pitch)
        variables = list(evidence.chief(clashing))
        if sum(variable.blocks or 1 for variable in variables) > 1:
            yield _between_arrays(evidence, clashing, level, variables)
        # Their cures reach the lower levels too.
        told = {*clashing, *itertools.chain(*by_pitch.values())}
        uses = [use for use in uses if use not in told]


def _way_bytes(evidence: Evidence, level: int) -> int:
    """Addresses this far apart share a set, as far as the program can decide."""
    machine, cache = evidence.machine, evidence.machine.caches[level - 1]
    way = cache.sets * cache.line
    return way if machine.memory.frames == "identity" else math.gcd(way, machine.page_size)


def _pitch(evidence: Evidence, uses: Sequence[Use], level: int) -> int | None:
    """The distance between the rows that evict each other."""
    line, way = evidence.machine.caches[level - 1].line, _way_bytes(evidence, level)
    starts = sorted({use.low for use in uses})
    # An unrolled loop or a stencil has an instruction for each row, give or take a few elements.
    gaps = [round((b - a) / line) * line for a, b in itertools.pairwise(starts) if b - a > line]
    several_rows = 2 * len(gaps) >= evidence.machine.caches[level - 1].ways
    candidates = row_bytes(uses), uses[0].step, min(gaps) if gaps and several_rows else 0
    least = min(_CROWDING * line, way)
    return next((each for each in candidates if each and math.gcd(each, way) >= least), None)


def _clashes(evidence: Evidence, use: Use, level: int) -> bool:
    line, variable = evidence.machine.caches[level - 1].line, use.variable
    if use.stride and abs(use.stride) < line:
        return use.fetched(level) * line > _REFETCHED * use.accesses * abs(use.stride)
    # It hops from block to block, and each is at least a way long.
    is_large = variable.blocks > 1 and variable.size >= variable.blocks * _way_bytes(
        evidence, level
    )
    return is_large and 2 * use.fetched(level) > use.accesses and use.step < line


def _between_rows(
    evidence: Evidence, uses: list[Use], level: int, variables: list[Variable], pitch: int
) -> Finding:
    place, cache = hottest_place(uses), evidence.machine.caches[level - 1]
    sets = cache.sets * cache.line // math.gcd(pitch, _way_bytes(evidence, level))
    part = "each such row or plane"
    if variables[0].row_size == pitch:
        part = f"the {inner_index(language_of(place, variables))} dimension"
    lengths = ""
    if (size := variables[0].element_size) and not pitch % size and not cache.line % size:
        lengths = f", from {pitch // size} elements to {(pitch + cache.line) // size}"
    return Finding(
        "conflict",
        variables,
        place,
        f"The parts of {names(variables)} that {place} uses together lie {pitch:,} bytes apart, so "
        f"they crowd into {min(sets, cache.sets)} of L{level}'s {cache.sets} sets of {cache.ways} "
        f"lines: {_symptom(uses, level)}.",
        f"Pad {part} by {cache.line} bytes{lengths}.",
        _cure(evidence, uses, level),
        uses,
        what_ifs("pad-rows", variables, f"row={pitch} by={cache.line}"),
    )


def _between_arrays(
    evidence: Evidence, uses: list[Use], level: int, variables: list[Variable]
) -> Finding:
    place, cache = hottest_place(uses), evidence.machine.caches[level - 1]
    subject = names(variables) if variables[1:] else f"The blocks of {names(variables)}"
    how = f"start the nth array n x {cache.line} bytes into a block that is that much larger"
    if all(variable.storage != "heap" for variable in variables):
        how = f"declare each {cache.line} bytes longer"
        if language_of(place, variables) == Language.FORTRAN:
            how += ", or put padding between them in their COMMON block"
    return Finding(
        "conflict",
        variables,
        place,
        f"{subject} fall into the same sets of L{level}, which hold {cache.ways} lines each, and "
        f"evict each other at {place}: {_symptom(uses, level)}.",
        f"Stagger them: {how}.",
        _cure(evidence, uses, level),
        uses,
        what_ifs("pad", variables, f"by={cache.line}"),
    )


def _symptom(uses: Sequence[Use], level: int) -> str:
    conflicts = share(total(uses, f"l{level}_conflict"), total(uses, f"l{level}_misses"))
    return f"{conflicts} of the misses there are conflicts"


def _cure(evidence: Evidence, uses: Sequence[Use], level: int) -> Cure:
    cure = Cure.of(evidence, uses)
    # From the outside in: what an inner level then spares an outer one was among its conflicts.
    for each in reversed(evidence.levels[level - 1 :]):
        cure.remove(each, "conflict")
    return cure
