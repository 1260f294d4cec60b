"""Matches what the user typed with the names that are known."""

import difflib
from collections.abc import Collection, Iterable

MOST_LISTED = 8


def matching(typed: str, known: Collection[str]) -> list[str]:
    """Letter case and spacing count only if they make a match exact."""
    return [typed] if typed in known else [name for name in known if plain(name) == plain(typed)]


def hint(typed: str, known: Collection[str]) -> str:
    """A clause that names the nearest, or else the first few."""
    # A member's own name is far from its whole path by any measure.
    paths = (name for name in known if plain(typed) in plain(name))
    if meant := nearest(typed, known) or min(paths, key=len, default=None):
        return f"did you mean {meant!r}?"
    listed = ", ".join(list(known)[:MOST_LISTED])
    return f"choose from {listed}{', ...' if len(known) > MOST_LISTED else '.'}"


def nearest(typed: str, known: Iterable[str]) -> str | None:
    """None if nothing comes close. Of names that differ only in case or spacing, the first."""
    names = {plain(name): name for name in reversed(list(known))}
    return next((names[key] for key in difflib.get_close_matches(plain(typed), names, 1)), None)


def plain(name: str) -> str:
    return "".join(name.casefold().split())
