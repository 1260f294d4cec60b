"""Changes as the user writes them: a verb, a variable, then options."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from whymiss.errors import WhymissError
from whymiss.machine.units import parse_size
from whymiss.spelling import hint

LARGEST_SIZE = 1 << 40
LARGEST_PADDING = 1 << 30


class Verb(StrEnum):
    PAD = "pad"
    PAD_ROWS = "pad-rows"
    PAD_ELEMENTS = "pad-elements"
    ALIGN = "align"
    TRANSPOSE = "transpose"
    SPLIT = "split"
    TO_ARRAYS = "to-arrays"
    HUGE_PAGES = "huge-pages"
    INTERLEAVE = "interleave"
    BIND = "bind"
    BLOCK = "block"
    CYCLIC = "cyclic"
    FIRST_TOUCH = "first-touch"
    BEST_NODE = "best-node"
    REPLICATE = "replicate"
    THREADS = "threads"
    PARTITION = "partition"


BANKS, CACHE = "banks", "cache"  # what can be partitioned
BY_FIELD = Verb.SPLIT, Verb.TO_ARRAYS
LEARNT = Verb.FIRST_TOUCH, Verb.BEST_NODE  # they need to know how the variable is used
DISTRIBUTIONS = Verb.BLOCK, Verb.CYCLIC
PLACEMENTS = Verb.INTERLEAVE, Verb.BIND, Verb.REPLICATE, *DISTRIBUTIONS, *LEARNT


@dataclass(frozen=True)
class Change:
    verb: Verb
    subject: (
        str  # a variable's name; for `threads` the binding, and for `partition` what is divided
    )
    options: Mapping[str, Any] = field(default_factory=dict)  # with the defaults filled in
    text: str = field(default="", compare=False)

    def refusal(self, reason: str) -> WhymissError:
        return _refusal(self.text, reason)

    def undoes(self, other: "Change") -> bool:
        """If both are made to one variable."""
        groups = PLACEMENTS, BY_FIELD, (self.verb,)
        are_rivals = any(self.verb in group and other.verb in group for group in groups)
        return are_rivals and (self.verb, self.options) != (other.verb, other.options)


def _size(limit: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not 0 < (size := parse_size(text)) <= limit:
            raise ValueError(f"from 1 to {limit:,} bytes")
        return size

    return parse


def _alignment(text: str) -> int:
    if (size := _size(LARGEST_PADDING)(text)).bit_count() != 1:
        raise ValueError("a power of two")
    return size


def _node(text: str) -> int:
    if not re.fullmatch("[0-9]{1,5}", text):
        raise ValueError("a node's number")
    return int(text)


def _fields(text: str) -> tuple[str, ...]:
    """Reports join the fields of one access with +."""
    if not (names := tuple(filter(None, re.split(r"[\s,;+]+", text)))):
        raise ValueError("a list of fields such as x,y")
    return names


def _code(text: str) -> str:
    if not text:
        raise ValueError("a function's name, or lines such as grid.c:12,grid.c:13")
    return text


def _shares(text: str) -> tuple[int, ...]:
    words = re.split(r"\s*[,;:]\s*|\s+", text)
    if not all(re.fullmatch("0*[1-9][0-9]{0,5}", word) for word in words):
        raise ValueError("a list of positive whole numbers such as 3,1")
    return tuple(map(int, words))


def _one_of(*words: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(" or ".join(words))
        return text.lower()

    return parse


class Option(NamedTuple):
    parse: Callable[[str], object]
    default: object = None
    example: str = ""  # of one that has to be given


_BYTES = Option(_size(LARGEST_SIZE))
_PADDING = Option(_size(LARGEST_PADDING), 64)
OPTIONS: dict[Verb, dict[str, Option]] = {
    Verb.PAD: {"by": _PADDING},
    Verb.PAD_ROWS: {"row": _BYTES, "by": _PADDING},
    Verb.PAD_ELEMENTS: {"to": _PADDING, "element": _BYTES},
    Verb.ALIGN: {"to": Option(_alignment, 64)},
    Verb.TRANSPOSE: {"row": _BYTES, "element": _BYTES, "in": Option(_code)},
    Verb.SPLIT: {"hot": Option(_fields, example="x,y")},
    Verb.BIND: {"node": Option(_node, example="0")},
    Verb.CYCLIC: {"size": _BYTES},
    Verb.PARTITION: {
        "between": Option(_one_of("programs", "threads")),
        "shares": Option(_shares),
        "pages": Option(_one_of("small")),
        "sweep": Option(_one_of("yes", "no"), "yes"),
    },
}
_SUBJECTS = {Verb.THREADS: "compact, spread or a list of CPUs", Verb.PARTITION: "banks or cache"}
_DIVISIBLE = {BANKS: BANKS, "bank": BANKS, CACHE: CACHE, "llc": CACHE}
_KEY = re.compile(r"(?<!\S)([A-Za-z]+) ?=(?!=)")


def parse_change(text: str) -> Change:
    text = " ".join(text.split())
    word, _, rest = text.partition(" ")
    try:
        verb = Verb(word.lower().replace("_", "-"))
    except ValueError:
        verbs = [verb.value for verb in Verb]
        advice = hint(word, verbs) if word else "write one such as 'pad-elements tallies to=64'."
        raise _refusal(text, f"{word!r} is not a change; {advice}") from None
    subject, *pairs = (part.strip() for part in _KEY.split(rest))
    remedy = f"follow {verb} with {_SUBJECTS.get(verb, 'a variable')}."
    if not subject:
        raise _refusal(text, f"something is missing; {remedy}")
    if verb == Verb.PARTITION and not (subject := _DIVISIBLE.get(subject.lower(), "")):
        raise _refusal(text, f"that cannot be divided; {remedy}")
    given = [(key.lower(), value) for key, value in zip(pairs[::2], pairs[1::2], strict=True)]
    return Change(verb, subject, _options(text, verb, given), text)


def _options(text: str, verb: Verb, given: list[tuple[str, str]]) -> dict[str, object]:
    known = OPTIONS.get(verb, {})
    options: dict[str, object] = {}
    for key, value in given:
        if key not in known:
            advice = hint(key, known) if known else "leave it out."
            raise _refusal(text, f"{verb} has no option {key!r}; {advice}")
        if key in options:
            raise _refusal(text, f"{key} is given twice; give it once.")
        try:
            options[key] = known[key].parse(value)
        except ValueError as wanted:
            raise _refusal(text, f"{key} cannot be {value!r}; make it {wanted}.") from None
    for key, option in known.items():
        if option.example and key not in options:
            raise _refusal(text, f"{key} is missing; add it, as in {key}={option.example}.")
    return {key: option.default for key, option in known.items()} | options


def _refusal(text: str, reason: str) -> WhymissError:
    return WhymissError(f"Cannot try {text!r}: {reason}")
