"""Data that is fetched again and again because there is more of it than a cache holds."""

from collections.abc import Iterator, Sequence

from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import Use, by_function, by_variable, footprint, hottest_place
from whymiss.advise.findings.wording import SORT_ACCESSES, agreeing, cache_name, share, sized

# Shares of the misses. Nothing in the counts says how much reuse an algorithm allows.
_SAVED_BY_SORTING = 1 / 2
_SAVED_BY_FUSING = 1 / 3
_BUSY = 0.2  # an instruction's accesses, beside those of its loop's busiest; fewer are a remainder
_TILE_LEVEL = 2  # tiles small enough for L1 cost more in loop overhead than they save
_FEWEST_SWEEPS = 3
_IN_STEP = 8  # the most passes over one array for each over another; a function has several loops


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    sweeps = [use for use in uses if use.stride]
    lookups = [use for use in uses if use.stride == 0]
    for group, detect_at in (sweeps, _sweeps), (lookups, _lookups):
        findings = [each for level in evidence.levels for each in detect_at(evidence, group, level)]
        if findings:
            yield max(findings, key=lambda finding: finding.cure.saving)


def _sweeps(evidence: Evidence, uses: Sequence[Use], level: int) -> Iterator[Finding]:
    line = evidence.machine.caches[level - 1].line
    refetched = [
        use
        for own in by_variable(_overflowing(evidence, uses, level)).values()
        if sum(use.fetched(level) for use in own) * line >= _FEWEST_SWEEPS * footprint(own) > 0
        for use in own
    ]
    if variables := list(evidence.chief(refetched)):
        times = sum(use.fetched(level) for use in refetched) * line / footprint(refetched)
        place = hottest_place(refetched)
        if _are_independent(evidence, refetched):
            change = "tile the loops, so that all passes are made over one part before the next"
            cure = _cure(evidence, refetched, evidence.levels[min(level, _TILE_LEVEL) - 1 :], 1)
        else:
            change = "fuse loops that follow each other, or use a narrower type"
            cure = _cure(evidence, refetched, [level], _SAVED_BY_FUSING)
        yield Finding(
            "capacity",
            variables,
            place,
            f"{sized(variables)} {agreeing(variables, 'is', 'are')} fetched {times:,.0f} times "
            f"over, most of all at {place}: {cache_name(evidence.machine, level)} cannot hold "
            "what is used between one pass and the next.",
            f"If the algorithm allows, {change}.",
            cure,
            is_certain=False,
        )


def _are_independent(evidence: Evidence, sweeps: Sequence[Use]) -> bool:
    """Whether no element needs another. A stencil's pass, or a gather's, must wait for the last.

    So must that of a product or a transposition, whose arrays are not swept in step.
    """
    functions = {use.function for use in sweeps}
    for group in by_function(use for use in evidence.uses if use.function in functions):
        most = max(use.accesses for use in group)
        busy = [use for use in group if use.accesses >= _BUSY * most]
        passes = [_passes(use) for use in busy if use.stride]
        if passes and max(passes) > _IN_STEP * min(passes):
            return False
        for own in by_variable(busy).values():
            spread = max(use.low for use in own) - min(use.low for use in own)
            if any(use.stride is not None and spread >= abs(use.stride) for use in own):
                return False
    return True


def _passes(use: Use) -> float:
    return use.accesses * abs(use.stride or 0) / max(footprint([use]), 1)


def _lookups(evidence: Evidence, uses: Sequence[Use], level: int) -> Iterator[Finding]:
    missing = _overflowing(evidence, uses, level)
    if variables := list(evidence.chief(missing)):
        place = hottest_place(missing)
        rate = share(sum(use.fetched(level) for use in missing), sum(u.accesses for u in missing))
        yield Finding(
            "capacity",
            variables,
            place,
            f"{sized(variables)} {agreeing(variables, 'is', 'are')} used in no regular order at "
            f"{place}, and {rate} of those accesses miss {cache_name(evidence.machine, level)}.",
            f"{SORT_ACCESSES} The gain is for half the misses.",
            _cure(evidence, missing, [level], _SAVED_BY_SORTING),
            is_certain=False,
        )


def _overflowing(evidence: Evidence, uses: Sequence[Use], level: int) -> list[Use]:
    """Those for which this is the last level that is too small."""
    return [
        use
        for use in uses
        if use.is_mostly(level, "capacity")
        and (level == evidence.levels[-1] or 2 * use.fetched(level + 1) < use.fetched(level))
    ]


def _cure(evidence: Evidence, uses: Sequence[Use], levels: Sequence[int], saved: float) -> Cure:
    cure = Cure.of(evidence, uses)
    for level in levels:
        cure.remove(level, "capacity", saved)
    return cure
