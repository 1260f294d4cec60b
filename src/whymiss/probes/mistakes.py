"""Finds what a selector names and the program or the machine does not have."""

import os
from collections.abc import Iterator

from whymiss.machine import Machine
from whymiss.probes.catalog import Catalog
from whymiss.probes.matching import Matcher
from whymiss.probes.selector import CALLS, Line, Selector
from whymiss.probes.spelling import is_at, is_fortran, is_function, is_in_function
from whymiss.probes.words import SelectorError, Word


def check_levels(selector: Selector, machine: Machine) -> None:
    levels = [f"L{number + 1}" for number in range(len(machine.caches))]
    levels += ["LLC", "TLB"] if machine.tlbs else ["LLC"]
    for verdict in selector.verdicts:
        if (level := verdict.level.upper()) not in levels:
            remedy = f"choose among {', '.join(levels)}."
            raise verdict.word.error(f"{machine.name} has no {level}", remedy=remedy)


def unknown_names(matcher: Matcher, catalog: Catalog) -> Iterator[SelectorError]:
    """For when all the program's names are known: after a run, or before a replay."""
    selector = matcher.selector
    if selector.variable and matcher.variable and not matcher.variable.has_matched:
        yield from _unknown_variable(selector.variable, catalog)
    if selector.function:
        yield from _unknown_function(selector.function, catalog)
        if selector.kinds <= CALLS:
            yield from _never_called(selector.function, catalog)
    if selector.line:
        yield from _unknown_line(selector.line, catalog)


def _unknown_variable(word: Word, catalog: Catalog) -> Iterator[SelectorError]:
    known: set[str] = set()
    dot = "%" if "%" in word.text else "."
    for origin in catalog.all_origins:
        if catalog.field_meant(word.text, origin) is not None:
            return
        known.add(name := catalog.names.describe(origin).name)
        if word.text.startswith(name):
            known.update(name + dot + member.field for member in catalog.names.members(origin))
    remedy = "use a name that `whymiss report` shows."
    yield word.error(f"The program has no variable `{word.text}`", known, remedy)


def _unknown_function(word: Word, catalog: Catalog) -> Iterator[SelectorError]:
    known: set[str] = set()
    for site in range(1, len(catalog.sites.addresses)):
        known.update(names := catalog.functions_at(site), [catalog.locate(site).function])
        if is_in_function(word.text, names, catalog.locate(site)):
            return
    remedy = "use a name that `whymiss report --by function` shows."
    yield word.error(f"No function `{word.text}` ran", known, remedy)


def _never_called(word: Word, catalog: Catalog) -> Iterator[SelectorError]:
    """A function that only jumps to another is entered, though it has no site."""
    places = map(catalog.locate, range(1, len(catalog.sites.addresses)))
    by_language = {is_fortran(place): place for place in places}.values()
    called = map(catalog.qualified_name, range(1, len(catalog.sites.functions)))
    if not any(is_function(word.text, name, where) for name in called for where in by_language):
        remedy = "mark it noinline to see its entries and exits."
        yield word.error(f"`{word.text}` was inlined wherever it ran", remedy=remedy)


def _unknown_line(line: Line, catalog: Catalog) -> Iterator[SelectorError]:
    places = set(map(catalog.locate, range(1, len(catalog.sites.addresses))))
    (word, number), file = line, line._replace(number=None)
    if any(is_at(line, place) for place in places):
        return
    lines = sorted(place.line for place in places if place.line and is_at(file, place))
    if lines and number is not None:
        nearest = min(lines, key=lambda each: abs(each - number))
        cause = f"Line {number} of {word.text} touched no memory"
        yield word.error(cause, remedy=f"the nearest that did is {nearest}.")
    else:
        files = {os.path.basename(place.file) for place in places if place.file}
        yield word.error(f"No code from `{word.text}` ran", files, "is it built with -g?")
