"""A lock that threads queue for."""

from collections.abc import Iterator, Sequence

from whymiss.advise.findings.cure import Cure
from whymiss.advise.findings.evidence import Evidence
from whymiss.advise.findings.finding import Finding
from whymiss.advise.findings.uses import Use
from whymiss.advise.findings.waiting import Wait, by_thread, costly_waits, elapsed, mean_wait
from whymiss.advise.findings.wording import Language, language_of, share
from whymiss.profile.schema import LOCK_KINDS
from whymiss.text import count, duration, numbered, short

_BRIEF = 1e-6  # seconds for which a lock is held round a few updates
_ATOMICS = {
    Language.C: "_Atomic or #pragma omp atomic",
    Language.CPP: "std::atomic",
    Language.FORTRAN: "!$omp atomic",
    Language.RUST: "std::sync::atomic",
}


def detect(evidence: Evidence, uses: Sequence[Use]) -> Iterator[Finding]:
    for waits in costly_waits(evidence, LOCK_KINDS, _identity):
        first, taken = waits[0], sum(wait.uses for wait in waits)
        variables = [first.variable] if first.variable and first.variable.is_data else []
        hold = sum(wait.held for wait in waits) / max(taken, 1)
        change = "Move work out of the locked section, or give each part of the data its own lock."
        if hold < _BRIEF:
            change = (
                "Let each thread gather its updates and take the lock once for many, or use "
                f"{_ATOMICS[language_of(first.place, variables)]} for a single counter."
            )
        yield Finding(
            "lock",
            variables,
            first.place,
            f"{numbered('Thread', by_thread(waits))} spend "
            f"{share(mean_wait(waits), elapsed(evidence))} of the run waiting for {_name(first)} "
            f"at {first.place}, which is taken {count(taken)} times for {duration(hold)} each.",
            change,
            Cure.of_waits(evidence, mean_wait(waits)),
        )


def _identity(wait: Wait) -> object:
    return (wait.variable, wait.field) if wait.variable else wait.place


def _name(wait: Wait) -> str:
    if wait.kind == "critical":
        return "the critical section"
    if not wait.variable or not wait.variable.named:
        return f"a {wait.kind}"
    return short(".".join(filter(None, [wait.variable.name, wait.field])))
