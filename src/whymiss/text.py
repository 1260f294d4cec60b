"""Figures and names as they are shown."""

import itertools
import math
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

UNKNOWN = "-"
_LONGEST_NAME = 100  # C++ templates run to thousands of characters
_MOST_SPANS = 6


def printable(text: str) -> str:
    """Spells out control characters, so that a name cannot break a line or steer the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def number(value: int | None) -> str:
    """In full, as for a thread or an offset."""
    return UNKNOWN if value is None else str(value)


def count(number: int | None) -> str:
    if number is None:
        return UNKNOWN
    if number < 10_000:
        return str(number)
    scaled = float(number)
    for prefix in "kMGTPE":  # noqa: B007
        scaled /= 1000
        if scaled < 999.5:
            break
    return f"{scaled:.3g} {prefix}"


def percent(part: float | None, whole: float | None) -> str:
    """Rounding never turns some into none, or nearly all into all."""
    if part is None or not whole:
        return UNKNOWN
    share = 100 * part / whole
    if 0 < share < 0.05:
        return "<0.1%"
    if 99.95 <= share < 100 - 1e-9:
        return ">99.9%"
    return f"{share:.1f}%"


def margin(share: float | None) -> str:
    """An error bar, rounded up."""
    return UNKNOWN if share is None else f"+-{max(math.ceil(1000 * share), 1) / 10:.1f}%"


def plural(number: int, one: str, many: str = "") -> str:
    return f"{count(number)} {one if number == 1 else many or one + 's'}"


def duration(seconds: float | None) -> str:
    return _in_thousandths(seconds, "s")


def energy(joules: float | None) -> str:
    return _in_thousandths(joules, "J")


def _in_thousandths(value: float | None, unit: str) -> str:
    if value is None:
        return UNKNOWN
    if value == 0 or value >= 999.5:
        return f"{value:.0f} {unit}"
    for prefix in ("", "m", "u"):
        if value >= 0.9995:
            return f"{value:.3g} {prefix}{unit}"
        value *= 1000
    return f"{value:.3g} n{unit}"


def describe_dram(dram: Mapping[str, Any]) -> str:
    """From a row of `dram_totals`."""
    assumed = " This is assumed, since the machine has no [dram] table." * dram["assumed"]
    return (
        f"Each node has {plural(dram['channels'], 'channel')} of {dram['device']}, with "
        f"{plural(dram['ranks'], 'rank')} of {plural(dram['banks'], 'bank')} and the "
        f"{dram['address_map']} address map.{assumed}"
    )


def path_word(path: os.PathLike[str]) -> str:
    """As an argument of a command that the user may paste."""
    return shlex.quote(as_argument(os.fspath(path)))


def beside(profile: Path, suffix: str) -> Path:
    """The name that is suggested for a file made from a profile."""
    return profile.parent / f"{profile.name.removesuffix('.whymiss')}{suffix}"


def as_argument(path: str) -> str:
    """So that it cannot pass for an option."""
    return f"./{path}" if path.startswith("-") else path


def runs(ordered: Iterable[int]) -> list[str]:
    """As in ["0-3", "8"]."""
    groups = itertools.groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    stretches = ([number for _, number in group] for _, group in groups)
    return [f"{each[0]}-{each[-1]}" if each[1:] else str(each[0]) for each in stretches]


def spans(numbers: Iterable[int]) -> str:
    """As in "0-3,8", and cut short if there are many."""
    ordered = sorted(set(numbers))
    texts = runs(ordered)
    rest = f",... ({len(ordered)} in all)" if texts[_MOST_SPANS:] else ""
    return ",".join(texts[:_MOST_SPANS]) + rest or UNKNOWN


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """As in "thread 2" or "threads 0-3"."""
    distinct = set(numbers)
    return f"{noun}{'s' * (len(distinct) > 1)} {spans(distinct)}"


def told_apart(names: Iterable[str], suffix: str = " ({})") -> list[str]:
    """A name that comes again gets its number, from 2 on."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name + suffix.format(seen[name]) * (seen[name] > 1))
    return distinct


def short(name: str | None) -> str:
    if name is None:
        return UNKNOWN
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}...{name[-half:]}"


def source_line(place: Mapping[str, Any]) -> str | None:
    if place["file"] is None:
        return None
    name: str = os.path.basename(place["file"])
    return f"{name}:{place['line']}" if place["line"] else name


def where(place: Mapping[str, Any] | None) -> str:
    """The line, or failing that the function."""
    return source_line(place) or short(place["function"]) if place else UNKNOWN
