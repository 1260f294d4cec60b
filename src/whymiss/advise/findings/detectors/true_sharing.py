"""Threads that keep using the very bytes that others write."""

from collections.abc import Iterator, Sequence

import numpy as np

from whymiss.advise.findings.contention import Contention, victims
from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import Use, Variable, hottest_place, total
from whymiss.advise.findings.wording import BATCH_WRITES, Language, agreeing, language_of, names
from whymiss.text import count, numbered

_MISSES = "true_sharing_misses"
_CONTENDED = 0.2  # of the misses; the others have a barrier between the write and the use
_FEW_LINES = 64


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    handed_over: dict[Variable, list[Use]] = {}
    for variable, own in victims(evidence, uses, _MISSES):
        contention = Contention(evidence, variable, _MISSES)
        if contention[_MISSES][contention.is_own].sum() >= _CONTENDED * total(own, _MISSES):
            yield _contended(evidence, variable, own, contention)
        else:
            handed_over[variable] = own
    if handed_over:
        yield _handed_over(evidence, handed_over)


def _contended(
    evidence: Evidence, variable: Variable, uses: list[Use], contention: Contention
) -> Finding:
    place = hottest_place(uses)
    language = language_of(place, [variable])
    writers, readers = contention.threads("stores"), contention.threads("loads")
    is_small = len(np.unique(contention["cache_line"])) <= _FEW_LINES
    is_reduction = len(writers) > 1 and is_small
    if is_reduction:
        idiom = "rayon's fold" if language == Language.RUST else "an OpenMP reduction"
        change = (
            "Remap the data: let each thread update a copy of its own, and combine the copies at "
            f"the end, as {idiom} does."
        )
    elif len(writers) > 1:
        change = (
            "Remap the work: give each part of it to one thread, and hand that thread the updates "
            "for its part."
        )
    else:
        change = BATCH_WRITES
    written = f"written by {numbered('thread', writers)}" if writers else "written by other threads"
    if readers - writers:
        written += f" and read by {numbered('thread', readers - writers)}"
    cause = f"{names([variable])} is {written}, so its lines move from core to core"
    return _finding(evidence, [variable], uses, cause, change, is_reduction)


def _handed_over(evidence: Evidence, chief: dict[Variable, list[Use]]) -> Finding:
    variables, uses = list(chief), [use for own in chief.values() for use in own]
    cause = (
        f"{names(variables)} {agreeing(variables, 'is', 'are')} written by some threads and, "
        "after a barrier, used by others"
    )
    change = (
        "If the algorithm allows, change the schedule: give each thread the same part in every "
        "loop, with a static schedule over the same index."
    )
    return _finding(evidence, variables, uses, cause, change, False)


def _finding(
    evidence: Evidence,
    variables: list[Variable],
    uses: list[Use],
    cause: str,
    change: str,
    is_certain: bool,
) -> Finding:
    cure, place = Cure.of(evidence, uses), hottest_place(uses)
    cure.unshare(_MISSES)
    cause += f": {count(round(total(uses, _MISSES)))} misses, most of them at {place}."
    return Finding("true_sharing", variables, place, cause, change, cure, uses, (), is_certain)
