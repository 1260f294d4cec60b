"""Guesses which known name the user meant."""

import difflib
from collections.abc import Iterable


def nearest(typed: str, known: Iterable[str]) -> str | None:
    """None if nothing comes close. Of names that differ only in case or spacing, the first."""
    names = {plain(name): name for name in reversed(list(known))}
    return next((names[key] for key in difflib.get_close_matches(plain(typed), names, 1)), None)


def plain(name: str) -> str:
    return "".join(name.casefold().split())
