"""Decides which rule is meant for an allocation or a static variable."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from whymiss.placement.plan.description import Call, Plan, Rule, Stack, fingerprint
from whymiss.symbols.libraries import is_runtime

if TYPE_CHECKING:
    from whymiss.placement.plan.sources import Seen, Sources

_DIRECT_CALL = 5  # bytes
LONGEST_INSTRUCTION = 15


class Frame(NamedTuple):
    path: str
    address: int  # that is returned to, in the file


class Matcher:
    """The first rule that fits wins. Rules are known by their index."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._build_of = cache(fingerprint)
        self._verdicts: dict[tuple[Frame, ...], int | None] = {}
        self.rebuilt: set[str] = set()  # modules that have a name of the plan's, and another build
        self.met: set[str] = set()  # the builds that allocated anything
        self.names: dict[str, None] = {}  # of what was looked at, to suggest from
        self.found: defaultdict[int, dict[str, None]] = defaultdict(dict)  # where, by name
        self.overruled: dict[int, int] = {}  # by which earlier rule
        self.lacking_debug_info: set[str] = set()

    @cached_property
    def _sources(self) -> Sources:
        from whymiss.placement.plan.sources import Sources

        return Sources()

    def heap(self, frames: Sequence[Frame]) -> int | None:
        """The frames are innermost first."""
        own = tuple(frame for frame in frames if not is_runtime(frame.path))
        if own and own not in self._verdicts:
            self._verdicts[own] = self._heap(frames, own)
        return self._verdicts.get(own)

    def _heap(self, frames: Sequence[Frame], own: Sequence[Frame]) -> int | None:
        stacks_decide = self._is_of_planned_build(own)
        describe = cache(lambda: self._note(self._sources.allocation(frames)))
        fitting: list[tuple[int, Seen | None]] = []
        for index, rule in enumerate(self._plan.rules):
            if rule.stacks and stacks_decide:
                if any(self._is_stack(stack, own) for stack in rule.stacks):
                    fitting.append((index, None))
            elif rule.storage != "static" and _fits(rule, describe()):
                fitting.append((index, describe()))
        return self._first(fitting)

    def statics(self, path: str) -> Iterator[tuple[int, range]]:
        """Each variable that has a rule, at its addresses in the file."""
        if is_runtime(path):
            return
        rules = [
            (index, rule)
            for index, rule in enumerate(self._plan.rules)
            if not rule.stacks and rule.storage != "heap"
        ]
        least = min(rule.least_size for _, rule in rules)
        words = {_steps(rule.name)[-1].lower() if rule.name else "" for _, rule in rules}
        for span, seen in self._sources.statics(path, least, words):
            self._note(seen)
            large = ((index, rule) for index, rule in rules if len(span) >= rule.least_size)
            fitting = [(index, seen) for index, rule in large if _fits(rule, seen)]
            if (first := self._first(fitting)) is not None:
                yield first, span

    def _first(self, fitting: Sequence[tuple[int, Seen | None]]) -> int | None:
        if not fitting:
            return None
        (first, seen), *others = fitting
        self.overruled |= {index: first for index, _ in others}
        if seen:
            self.found[first][seen.label] = None
        return first

    def _note(self, seen: Seen) -> Seen:
        self.names[seen.name] = None
        self.lacking_debug_info.update(filter(None, [seen.needs_debug_info]))
        return seen

    def _is_of_planned_build(self, frames: Sequence[Frame]) -> bool:
        planned = self._plan.builds
        builds = {os.path.basename(path): self._build_of(path) or "" for path, _ in frames}
        others = {name for name, build in builds.items() if build not in planned.values()}
        self.met.update(builds.values())
        self.rebuilt |= others & planned.keys()
        return len(others) < len(builds) and others.isdisjoint(planned)

    def _is_stack(self, stack: Stack, frames: Sequence[Frame]) -> bool:
        """Either may have been cut short. Frames within an allocator that is linked in, such as
        operator new, are missing from a simulated run's stack."""
        starts = range(max(len(frames) - len(stack), 0) + 1)
        return any(
            all(map(self._is_call, stack, frames[start:]))
            and all(self._sources.is_library(frame) for frame in frames[:start])
            for start in starts
        )

    def _is_call(self, call: Call, frame: Frame) -> bool:
        """The usual case needs no decoder, which would take longer to load than all else here."""
        if self._plan.builds.get(call.module) != self._build_of(frame.path):
            return False
        length = frame.address - call.address
        if length == _DIRECT_CALL:
            return True
        is_near = 0 < length <= LONGEST_INSTRUCTION
        return is_near and self._sources.call_before(frame) == call.address


def _fits(rule: Rule, seen: Seen) -> bool:
    if rule.name and not any(is_same_name(rule.name, name, seen.folds_case) for name in seen.names):
        return False
    if rule.function and not any(
        is_same_name(rule.function, place.function, seen.folds_case) for place in seen.places
    ):
        return False
    if rule.at and not any(_is_at(place.file, place.line, *rule.at) for place in seen.places):
        return False
    return bool(rule.name or rule.function or rule.at)


def _is_at(path: str | None, line: int | None, file: str, wanted: int) -> bool:
    return line == wanted and f"/{os.path.normpath(path or '')}".endswith(f"/{file.lstrip('/')}")


def is_same_name(typed: str, name: str, folds_case: bool = False) -> bool:
    """One may be the end of the other: where world.particles is allocated, it is `particles`."""
    ours, theirs = (_steps(each.lower() if folds_case else each) for each in (typed, name))
    shared = min(len(ours), len(theirs))
    return ours[-shared:] == theirs[-shared:]


def _steps(name: str) -> list[str]:
    name = "".join(name.split())
    # Not the dot in the name of a file, as in "heap at grid.c:12".
    return [name] if re.search(r"[^:]:\d+$", name) else re.split(r"->|::|[.%]", name)
