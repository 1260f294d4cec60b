"""Finds the files that were mapped. Names never come from another build."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.sampling.samples import Mapping
from whymiss.symbols.debug_files import build_id
from whymiss.symbols.elf import load_elf


class Binaries:
    def __init__(self, given: Sequence[str], mappings: Sequence[Mapping]) -> None:
        """Refuses a given file that stands for none of the mapped ones."""
        self._given = {os.path.abspath(path): _identity(path) for path in given}
        self._found: dict[tuple[str, str | None], str | None] = {}
        self.problems: dict[str, str] = {}  # by the path of a file that cannot be read from
        code = [each for each in mappings if each.executable]
        for path, identity in self._given.items():
            if not any(_stands_for(path, identity, each) for each in code):
                raise _stranger(path, identity, code)

    def path_of(self, mapping: Mapping) -> str | None:
        key = mapping.path, mapping.build_id
        if key not in self._found:
            self._found[key] = next(self._matches(mapping), None)
        return self._found[key]

    def _matches(self, mapping: Mapping) -> Iterator[str]:
        yield from (path for path, own in self._given.items() if _stands_for(path, own, mapping))
        problem = "is not here" if not os.path.exists(mapping.path) else "is not x86-64 code"
        if mapping.path.endswith(" (deleted)"):  # as the kernel marks it
            problem = "was removed or rebuilt while it ran"
        for path in mapping.path, *_cached(mapping.build_id):
            try:
                identity = _identity(path)
            except WhymissError:
                continue
            if not mapping.build_id or _same(identity, mapping.build_id):
                yield path
            problem = "is another build than the one that ran"
        self.problems[mapping.path] = problem


def _identity(path: str) -> str:
    try:
        return build_id(load_elf(path)).hex()
    except ValueError:
        return ""


def _same(one: str, other: str) -> bool:
    """Older versions of perf pad a short build id with zeros."""
    return one.ljust(40, "0")[:40] == other.ljust(40, "0")[:40]


def _stands_for(path: str, identity: str, mapping: Mapping) -> bool:
    if mapping.build_id:
        return _same(identity, mapping.build_id)
    return os.path.basename(path) == os.path.basename(mapping.path)


def _cached(identity: str | None) -> list[str]:
    """`perf record` keeps a copy of each file that has samples."""
    if not identity or not identity.isalnum():
        return []
    cache = Path(os.environ.get("PERF_BUILDID_DIR") or os.path.expanduser("~/.debug"))
    return [str(cache / ".build-id" / identity[:2] / identity[2:] / "elf")]


def _stranger(path: str, identity: str, code: Sequence[Mapping]) -> WhymissError:
    name = os.path.basename(path)
    for mapping in code:
        if os.path.basename(mapping.path) == name:
            return WhymissError(
                f"{path} has build id {identity or 'none'}, but the {name} that was sampled had "
                f"{mapping.build_id}; give --binary the build that ran."
            )
    return WhymissError(
        f"No sampled process mapped a file with the name or build id of {path}; "
        "give --binary the program or a library that ran."
    )
