"""Finds the variables and functions of one build in another, where addresses and lines differ."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from whymiss.profile.reader import Row
from whymiss.report import breakdown, variables
from whymiss.report.extract import Extract

# As in "heap at grid.c:12", "xz+0x4f1c" and clang's "(lambda at grid.cpp:12:5)".
_POSITION = re.compile(r"(?:(?<=\w):([0-9]{1,9})(?::[0-9]+)?|(?<=\+0x)([0-9a-f]{1,16}))\b")
_UNMOVED = 0.8  # the share of addresses that agree
_PROGRAM = "\0"  # stands for the executable's name, as two builds are often told apart by that


class Part(NamedTuple):
    """A variable or function of one profile."""

    row: Row  # of a breakdown
    stem: str  # its name without what a rebuild changes
    traits: tuple[Hashable, ...]  # what tells it from namesakes, the most telling first
    position: int  # its line or address; a rebuild keeps their order
    size: int  # of a variable its bytes, and of a function its accesses

    @property
    def is_address(self) -> bool:
        """Whether it is named after one, for want of symbols or lines."""
        return "+0x" in self.stem


Pair = tuple[Part | None, Part | None]


def variables_of(extract: Extract) -> list[Part]:
    profile, machine, stem = extract.profile, extract.machine, _stemmer(_program(extract))
    sizes = breakdown.object_sizes(profile, machine)
    return [
        Part(
            row,
            stem(row["object"]),
            (row["storage"], stem(row["scope"]), _base_name(row["scope_file"])),
            row["scope_line"] or _position(row["object"]),
            sizes.get(variables.key(row)) or 0,
        )
        for row in breakdown.breakdown(profile, machine, breakdown.BY_OBJECT, None)
    ]


def functions_of(extract: Extract) -> list[Part]:
    stem = _stemmer(program := _program(extract))
    return [
        Part(
            row,
            stem(row["function"]),
            (_PROGRAM if (name := _base_name(row["module"])) == program else name,),
            _position(row["function"]),
            row["accesses"] or 0,
        )
        for row in breakdown.breakdown(
            extract.profile, extract.machine, breakdown.BY_FUNCTION, None
        )
    ]


def match(before: Sequence[Part], after: Sequence[Part]) -> list[Pair]:
    """Each part is in one pair. Traits are given up one by one, for those that are left over."""
    pairs: list[Pair] = []
    most = max((len(part.traits) for part in (*before, *after)), default=0)
    for kept in range(most, -1, -1):
        groups: dict[Hashable, tuple[list[Part], list[Part]]] = defaultdict(lambda: ([], []))
        for side, parts in enumerate((before, after)):
            for part in sorted(parts, key=lambda part: part.position):
                if kept == most or not part.is_address:
                    groups[part.stem, part.traits[:kept]][side].append(part)
        found = [pair for group in groups.values() for pair in _align(*group)]
        taken = {id(part) for pair in found for part in pair}
        before = [part for part in before if id(part) not in taken]
        after = [part for part in after if id(part) not in taken]
        pairs += found
    return [*pairs, *((part, None) for part in before), *((None, part) for part in after)]


def _align(before: list[Part], after: list[Part]) -> Iterator[Pair]:
    """Namesakes, in order. Sizes show where some were swapped, added or removed."""
    old_at, new_at = ({part.position: part for part in side} for side in (before, after))
    unmoved = old_at.keys() & new_at.keys()
    # In a file that was not rebuilt, addresses agree. Lines, being dense, would by chance.
    if len(unmoved) > _UNMOVED * min(len(before), len(after)) and before[0].is_address:
        yield from ((old_at[address], new_at[address]) for address in sorted(unmoved))
        return
    old, new = ([part.size for part in side] for side in (before, after))
    if sorted(old) == sorted(new):
        before, after = (sorted(side, key=lambda part: part.size) for side in (before, after))
    if len(before) == len(after):
        yield from zip(before, after, strict=True)
        return
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if end - start == new_end - new_start:
            yield from zip(before[start:end], after[new_start:new_end], strict=True)


def _program(extract: Extract) -> str:
    """The executable that does the most, since the command may be a script or `env`."""
    busiest = extract.rows(
        """
        SELECT executable FROM processes JOIN (
            SELECT run, process, sum(memtime) AS memtime FROM costs WHERE machine = $1 GROUP BY ALL
        ) USING (run, process)
        GROUP BY executable ORDER BY sum(memtime) DESC LIMIT 1
        """
    )
    return _base_name(busiest[0]["executable"]) if busiest else _PROGRAM


def _stemmer(program: str) -> Callable[[str | None], str]:
    name = re.escape(program)
    mention = re.compile(rf"(?:(?<=^data of )|(?<=^PLT of )){name}$|(?<![^ ]){name}(?=\+0x)")
    return lambda text: _POSITION.sub("", mention.sub(_PROGRAM, text or ""))


def _position(name: str | None) -> int:
    found = _POSITION.search(name or "")
    return 0 if not found else int(found[1]) if found[1] else int(found[2], 16)


def _base_name(path: str | None) -> str:
    return os.path.basename(path or "")
