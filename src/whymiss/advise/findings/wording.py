"""Phrases that findings share, and what each language calls a cure."""

import os
from collections.abc import Iterable, Sequence
from enum import StrEnum

from whymiss.advise.findings.uses import Place, Variable
from whymiss.machine import Machine
from whymiss.machine.units import format_size
from whymiss.symbols.descriptions import ANONYMOUS
from whymiss.text import short

_MOST_NAMES = 5

# Changes that both simulations and samples lead to.
BATCH_WRITES = "Remap the work: write it less often, in batches, and let readers keep a copy."
SORT_ACCESSES = (
    "If the algorithm allows, sort or batch the accesses so that neighbours come together, "
    "or make the data smaller."
)


class Language(StrEnum):
    C = "C"
    CPP = "C++"
    FORTRAN = "Fortran"
    RUST = "Rust"


_SUFFIXES = {
    Language.C: ".c",
    Language.CPP: ".cc .cpp .cxx .c++ .hh .hpp .hxx .tcc",
    Language.FORTRAN: ".f .for .ftn .f77 .f90 .f95 .f03 .f08 .f18",
    Language.RUST: ".rs",
}
_LANGUAGES = {suffix: name for name, each in _SUFFIXES.items() for suffix in each.split()}


def language_of(place: Place, variables: Iterable[Variable] = ()) -> Language:
    """C, unless the name of the place's file or of a variable's says otherwise."""
    files = [place.file, *(variable.file for variable in variables)]
    suffixes = (os.path.splitext(file or "")[1] for file in files)
    named = (Language.CPP if each == ".C" else _LANGUAGES.get(each.lower()) for each in suffixes)
    return next(filter(None, named), Language.C)


def inner_index(language: Language) -> str:
    """The one along which an array's elements are neighbours."""
    return "first" if language == Language.FORTRAN else "last"


def outer_index(language: Language) -> str:
    return "last" if language == Language.FORTRAN else "first"


def listed(words: Iterable[str]) -> str:
    """As in "a, b and c"."""
    shown = [short(word) for word in dict.fromkeys(words)]
    if len(shown) > _MOST_NAMES + 1:
        shown[_MOST_NAMES:] = [f"{len(shown) - _MOST_NAMES} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def names(variables: Iterable[Variable]) -> str:
    """Those that are shown are the first, but sorted: their costs are often all but equal."""
    words = list(dict.fromkeys(variable.name for variable in variables))
    shown = _MOST_NAMES + (len(words) == _MOST_NAMES + 1)
    return listed(sorted(words[:shown]) + words[shown:])


def sized(variables: Sequence[Variable]) -> str:
    size = sum(variable.size for variable in variables)
    together = " in all" * (len(variables) > 1)
    return f"{names(variables)} ({format_size(size)}{together})" if size else names(variables)


def struct_of(variable: Variable) -> str:
    if not variable.element_type or variable.element_type == ANONYMOUS:
        return f"the struct of {short(variable.name)}"
    return short(variable.element_type)


def agreeing(variables: Sequence[Variable], one: str, many: str) -> str:
    return one if len({variable.name for variable in variables}) == 1 else many


def share(part: float, whole: float) -> str:
    return f"{min(part / whole, 1) if whole else 0:.0%}"


def cache_name(machine: Machine, level: int) -> str:
    return f"the {format_size(machine.caches[level - 1].size)} L{level}"


def what_ifs(verb: str, variables: Iterable[Variable], options: str = "") -> list[str]:
    """Replay cannot move what is on a stack or thread-local."""
    movable = {each.name for each in variables if each.storage not in ("stack", "thread-local")}
    return [f"{verb} {name} {options}".strip() for name in sorted(movable)]
