"""A profile's views and columns, each with its meaning."""

import re
import tomllib
from importlib.resources import files
from typing import Any

from whymiss.errors import WhymissError
from whymiss.profile.reader import Profile
from whymiss.spelling import nearest

Listing = tuple[list[str], list[tuple[Any, ...]]]  # titles and rows


def list_views(profile: Profile) -> Listing:
    meanings = _meanings()["views"]
    return ["view", "a row is"], [(name, meanings.get(name)) for name in sorted(profile.views)]


def list_columns(profile: Profile, wanted: str) -> Listing:
    names = {name.casefold(): name for name in profile.views}
    if not (view := names.get(wanted := wanted.strip().casefold())):
        hint = f"try {meant}, or " if (meant := nearest(wanted, names)) else ""
        raise WhymissError(f"There is no view {wanted!r:.40}; {hint}give --schema alone.")
    meanings = _meanings()
    known = meanings["columns"] | meanings["columns-of"].get(view, {})
    _, columns = profile.stream(f"DESCRIBE FROM {view}")
    return ["column", "type", "meaning"], [
        (name, type_, known.get(name) or known.get(re.sub(r"^(l|tlb)\d+_|^llc_", _any_level, name)))
        for name, type_, *_ in columns
    ]


def _any_level(prefix: re.Match[str]) -> str:
    return f"{prefix[1] or 'l'}N_"


def _meanings() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("meanings.toml").read_text("utf-8"))
