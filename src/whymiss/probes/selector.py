"""The grammar that selects events: `each L1 load miss on grid in relax`."""

import re
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from whymiss.probes.words import SelectorError, Word, split


class Event(IntEnum):  # as in simulate/tap.pxd and whymiss_probe.h
    LOAD = 0
    STORE = 1
    PREFETCH = 2
    ALLOCATE = 3
    FREE = 4
    ENTRY = 5
    EXIT = 6


LOADS_AND_STORES = frozenset({Event.LOAD, Event.STORE})
ACCESSES = LOADS_AND_STORES | {Event.PREFETCH}
CALLS = frozenset({Event.ENTRY, Event.EXIT})

_NOUNS = {
    ("accesses", "access"): LOADS_AND_STORES,
    ("loads", "load", "reads", "read"): frozenset({Event.LOAD}),
    ("stores", "store", "writes", "write"): frozenset({Event.STORE}),
    ("prefetches", "prefetch"): frozenset({Event.PREFETCH}),
    ("allocations", "allocation"): frozenset({Event.ALLOCATE}),
    ("frees", "free"): frozenset({Event.FREE}),
    ("entries", "entry", "calls", "call"): frozenset({Event.ENTRY}),
    ("exits", "exit", "returns", "return"): frozenset({Event.EXIT}),
}
_KINDS = {noun: kinds for nouns, kinds in _NOUNS.items() for noun in nouns}
_MISSES, _HITS = ("misses", "miss"), ("hits", "hit")
_OBJECT = "to", "of", "on", "from"
_CLAUSES = *_OBJECT, "in", "at", "by", "once"
_RESERVED = *_CLAUSES, "and", ",", "passes"
_LEVEL = re.compile(r"l[1-8]|llc|tlb")
_NUMBER = r"[0-9]{1,9}"


class Verdict(NamedTuple):
    """What a cache or the TLB must have said of an access."""

    level: str  # l1, l2, ..., llc or tlb
    is_miss: bool
    is_cold: bool
    word: Word  # to point at, should the machine have no such level


class Term(NamedTuple):
    kinds: frozenset[Event]
    verdict: Verdict | None = None


class Line(NamedTuple):
    file: Word  # its text is the last parts of the path
    number: int | None


@dataclass(frozen=True)
class Selector:
    terms: tuple[Term, ...]  # an event has to meet one of these, and all that follows
    variable: Word | None = None  # perhaps with a field
    function: Word | None = None
    line: Line | None = None
    thread: int | None = None
    threshold: "Threshold | None" = None

    @property
    def kinds(self) -> frozenset[Event]:
        return frozenset[Event]().union(*(term.kinds for term in self.terms))

    @property
    def verdicts(self) -> list[Verdict]:
        own = [term.verdict for term in self.terms if term.verdict]
        return [*own, self.threshold.verdict] if self.threshold else own


class Threshold(NamedTuple):
    """Is passed when more than a share of the `counted` accesses have had the verdict."""

    counted: Selector
    verdict: Verdict
    share: float


def parse(text: str) -> Selector:
    return _Parser(text).selector()


class _Parser:
    def __init__(self, text: str) -> None:
        self._words = split(text)
        self._at = 0

    @property
    def _next(self) -> Word:
        return self._words[self._at]

    @property
    def _has_ended(self) -> bool:
        return self._at == len(self._words) - 1

    def _take(self) -> Word:
        self._at += 1
        return self._words[self._at - 1]

    def _accept(self, *keywords: str) -> Word | None:
        return self._take() if self._next.keyword in keywords else None

    def _expected(self, what: str, example: str, *known: str) -> SelectorError:
        found = "the selector ends" if self._has_ended else f"`{self._next.text}` is"
        return self._next.error(
            f"Expected {what} where {found}", known, f"write, say, `{example}`."
        )

    def selector(self) -> Selector:
        terms = () if self._next.keyword == "once" else self._terms()
        is_of_calls = bool(terms) and all(term.kinds <= CALLS for term in terms)
        names: dict[str, Word] = {}
        line = thread = threshold = None
        seen: set[str] = set()
        while not self._has_ended:
            if self._accept(","):
                continue
            if not (word := self._accept(*_CLAUSES)):
                raise self._expected("to, in, at, by or once", "stores to grid in relax", *_CLAUSES)
            match word.keyword:
                case "once":
                    clause, threshold = "threshold", self._threshold()
                case "at":
                    clause, line = "line", self._line()
                case "by":
                    clause, thread = "thread", self._thread()
                case keyword:
                    clause = "function" if keyword == "in" or is_of_calls else "variable"
                    names[clause] = self._name(clause)
            if clause in seen:
                raise word.error(f"This is a second {clause}", remedy="write a probe for each.")
            seen.add(clause)
        variable, function = names.get("variable"), names.get("function")
        if variable and any(term.kinds <= CALLS for term in terms):
            remedy = "select them in a probe of their own, or name a function with `in`."
            raise variable.error("Entries and exits have no variable", remedy=remedy)
        if threshold and not terms:  # alone, it selects what it counts
            counted = threshold.counted
            terms, variable = counted.terms, variable or counted.variable
            function = function or counted.function
        return Selector(terms, variable, function, line, thread, threshold)

    def _terms(self) -> tuple[Term, ...]:
        terms = [self._term()]
        while self._next.keyword in ("and", ","):
            while self._accept("and", ","):
                pass
            if self._next.keyword in _CLAUSES and self._words[self._at - 1].text == ",":
                break
            terms.append(self._term())
        return tuple(terms)

    def _term(self) -> Term:
        self._accept("each", "every", "all")
        start = self._at
        level = self._take() if _LEVEL.fullmatch(self._next.keyword or "") else None
        cold = self._accept("cold")
        if not level and _LEVEL.fullmatch(self._next.keyword or ""):
            level = self._take()
        noun = self._accept("load", "store", "read", "write")
        if ending := self._accept(*_MISSES, *_HITS):
            name, is_miss = level.text.lower() if level else "l1", ending.keyword in _MISSES
            if cold and (name == "tlb" or not is_miss):
                raise cold.error("Only a cache's misses can be cold", remedy="leave this word out.")
            kinds = _KINDS[noun.text.lower()] if noun else LOADS_AND_STORES
            return Term(kinds, Verdict(name, is_miss, bool(cold), level or ending))
        if level or cold:
            raise self._expected("misses or hits", "L1 load misses", *_MISSES, *_HITS)
        self._at = start
        if not (noun := self._accept(*_KINDS)):
            raise self._expected("a kind of event", "stores", *_KINDS, *_MISSES, *_HITS, "once")
        return Term(_KINDS[noun.text.lower()])

    def _name(self, what: str) -> Word:
        if not self._next.text or self._next.keyword in _RESERVED:
            raise self._expected(f"a {what}", 'stores to grid in "operator new"')
        return self._take()

    def _line(self) -> Line:
        word = self._name("file")
        match = re.fullmatch(rf"(.+):({_NUMBER})", word.text)
        return Line(word._replace(text=match[1]), int(match[2])) if match else Line(word, None)

    def _thread(self) -> int:
        if not self._accept("thread"):
            raise self._expected("thread", "by thread 0", "thread")
        if not re.fullmatch(_NUMBER, self._next.text):
            raise self._expected("a thread's number", "by thread 0")
        return int(self._take().text)

    def _threshold(self) -> Threshold:
        example = "once grid passes 10% load misses"
        variable = self._name("variable")
        if not self._accept("passes"):
            raise self._expected("passes", example, "passes")
        number = re.fullmatch(r"([0-9]{1,2}(?:\.[0-9]*)?|\.[0-9]+)(%?)", self._next.text)
        if not number:
            raise self._expected("a percentage below 100", example)
        self._take()
        if not number[2] and not self._accept("%"):
            raise self._expected("%", example)
        start = self._next
        kinds, verdict = self._term()
        if not verdict:
            raise start.error("A threshold is on misses or hits", remedy=f"write `{example}`.")
        function = self._name("function") if self._accept("in") else None
        counted = Selector((Term(kinds),), variable, function)
        return Threshold(counted, verdict, float(number[1]) / 100)
