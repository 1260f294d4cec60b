"""When a name in a selector means a name in the program."""

import os
import re
from collections.abc import Iterable

from whymiss.probes.selector import Line
from whymiss.symbols.demangle import OUTLINED_SUFFIX, goes_by
from whymiss.symbols.descriptions import Description, Location
from whymiss.symbols.members import FlatMember

_MEMBER = re.compile(r"(?:\[\]|\(:\))?(?:\.|%|->)(.+)")
_FORTRAN = re.compile(r"\.f(or|\d\d)?", re.IGNORECASE)


def is_fortran(where: Location | None) -> bool:
    """It ignores letter case, and its compilers write names in lower case."""
    return bool(where and where.file and _FORTRAN.fullmatch(os.path.splitext(where.file)[1]))


def is_function(text: str, name: str, where: Location) -> bool:
    if is_fortran(where):
        return text.lower() in (name, name.removesuffix("_"), name.partition("::")[2])
    return goes_by(name, text)


def is_in_function(text: str, names: Iterable[str], where: Location) -> bool:
    """The bodies of a function's OpenMP regions are part of it."""
    return any(
        is_function(text, each, where)
        for name in names
        for each in (name, OUTLINED_SUFFIX.sub("", name))
    )


def is_at(line: Line, where: Location) -> bool:
    tail = os.path.normpath(line.file.text).lstrip("/")
    return line.number in (None, where.line) and f"/{where.file}".endswith(f"/{tail}")


def part_of(text: str, variable: Description) -> str | None:
    """What follows the variable's name: nothing, or what may be a field. None for another name."""
    text = text.lower() if is_fortran(variable.where) else text
    for name in variable.name, *variable.name.split(" or "):  # these share a slot in a frame
        if text == name:
            return ""
        if text.startswith(name) and (member := _MEMBER.fullmatch(text, len(name))):
            return member[1]
    return None


def is_within(field: str, whole: str) -> bool:
    """An access may span several fields, as in x+y."""
    return any(
        part == whole or (part.startswith(whole) and part[len(whole)] in ".%[(")
        for part in field.split("+")
    )


def is_member(field: str, members: Iterable[FlatMember]) -> bool:
    """They do not list what is inside an array."""
    return any(
        is_within(each.field, field) or field.startswith((f"{each.field}[]", f"{each.field}(:)"))
        for each in members
    )
