"""Fits wall times to the memory times of profiles."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from whymiss.advise.projection import Point, Prediction, Projection, Timed
from whymiss.errors import WhymissError
from whymiss.profile.memtime import memtimes
from whymiss.report.extract import choose_machine

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,3})?"
_SECONDS = {"h": 3600, "min": 60, "ms": 1e-3, "m": 60, "us": 1e-6, "s": 1}
_TERM = re.compile(rf"\s*({_NUMBER})\s*({'|'.join(_SECONDS)})")
_CLOCK = re.compile(rf"(?:[0-9]+:){{0,2}}{_NUMBER}")
_LONGEST_TIME = 40  # characters


def project(
    profiles: Sequence[Path],
    *,
    times: Sequence[str],
    sizes: Sequence[str] | None,
    machine: Sequence[str] | None,
    predict: Sequence[Path] | None,
    predict_size: Sequence[str] | None,
) -> tuple[Projection, list[Prediction]]:
    count = len(profiles)
    seconds = [_seconds(text) for text in _one_each("--times", times, count)]
    stated = [_size(text) for text in _one_each("--sizes", sizes, count)] if sizes else []
    wanted = [_size(text) for text in predict_size or ()]
    if machine and len(machine) not in (1, count):
        raise WhymissError("--machine does not match the profiles; give it once, or once for each.")
    runs = []
    for index, path in enumerate(profiles):
        found = memtimes(path)
        name = _timed_machine(path, list(found), machine[index % len(machine)] if machine else None)
        size = stated[index] if stated else None
        runs.append(Timed(_shown(path), name, found[name], seconds[index], size))
    projection = Projection(runs)
    points = [
        Point(_shown(path), *each) for path in predict or () for each in memtimes(path).items()
    ]
    predictions = [*map(projection.predict, points), *map(projection.extrapolate, wanted)]
    return projection, predictions


def _one_each(option: str, lists: Sequence[str], profiles: int) -> list[str]:
    values = [value for text in lists for value in text.strip(", ").split(",")]
    if len(values) != profiles:
        raise WhymissError(
            f"The values of {option} number {len(values)} and the profiles {profiles}; "
            "give one for each, between commas, and write decimals with a point."
        )
    return values


def _timed_machine(path: Path, names: list[str], wanted: str | None) -> str:
    if wanted is None and len(names) > 1:
        raise WhymissError(
            f"{path} has the machines {', '.join(names)}; say which was timed with --machine."
        )
    return choose_machine(names, wanted, path)


def _seconds(text: str) -> float:
    """Takes what the shell's time and GNU time print, too."""
    time, seconds = text.strip().lower(), 0.0
    if len(time) <= _LONGEST_TIME:
        if _CLOCK.fullmatch(time):
            for part in time.split(":"):
                seconds = 60 * seconds + float(part)
        elif not _TERM.sub("", time):
            seconds = sum(float(number) * _SECONDS[unit] for number, unit in _TERM.findall(time))
    if not 1e-9 <= seconds <= 1e9:
        raise WhymissError(f"{text!r:.40} is no wall time; write one like 1.5, 350ms or 2m3s.")
    return seconds


def _size(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 1e-30 <= (size := float(text)) <= 1e30:
            return size
    raise WhymissError(f"{text!r:.40} is no size; write a positive number like 4096 or 2.5e6.")


def _shown(path: Path) -> str:
    """File names need not be UTF-8, but JSON must be."""
    return bytes(path).decode(errors="backslashreplace")
