"""Finds the source files that a page may hold.

A page is passed on, and a profile may be anyone's, naming any file. So a file is taken only if it
has the digest that the profile recorded, which shows that its author had the text already, or if it
is source code under a directory that the user has named. Elsewhere only source code is even read.
"""

import os
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from whymiss.errors import WhymissError
from whymiss.report.page.labels import endings
from whymiss.symbols.source_files import digest, read_source
from whymiss.text import plural

_SOURCE_NAME = re.compile(
    r"[^.].*\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inc|inl|ipp|tcc|tpp|cu|cuh|f|for|ftn|fpp|f\d\d"
    r"|rs|go|zig|d|adb|ads|s|asm|def|y|yy|l|ll|m|mm|pyx|pxd|ispc|hip|txx|ixx|cppm|nim|pas|swift)",
    re.IGNORECASE,
)
_MOST_NAMED = 5


class State(StrEnum):
    SAME = "same"
    CHANGED = "changed"
    UNVERIFIED = "unverified"  # the profile has no digest for it
    MISSING = "missing"


class Found(NamedTuple):
    state: State
    text: str | None = None


class Sources:
    def __init__(self, roots: Sequence[Path] = ()) -> None:
        for root in roots:
            if not os.path.isdir(root):
                raise WhymissError(
                    f"{root} is not a directory; check the path after --source-root."
                )
        self._roots = [os.path.realpath(root) for root in roots]
        self._found: dict[tuple[str, str | None], Found] = {}

    def find(self, file: str, sha256: str | None) -> Found:
        if (file, sha256) not in self._found:
            self._found[file, sha256] = self._search(os.fsdecode(file.encode()), sha256)
        return self._found[file, sha256]

    def account(self) -> Iterator[str]:
        """Tells the user what they are about to pass on, and what is lacking."""
        found = self._found.items()
        if shown := [file for (file, _), each in found if each.text]:
            yield f"It holds the source of {_listed(shown)}; --no-source leaves that out."
        if changed := [file for (file, _), each in found if each.state == State.CHANGED]:
            yield f"Changed since the run: {_listed(changed)}."
        if moved := [file for (file, sha), each in found if sha and each.state == State.MISSING]:
            yield f"Not found: {_listed(moved)}; --source-root DIR says where to look."

    def _search(self, file: str, sha256: str | None) -> Found:
        offered = [path for root in self._roots for path in _under(root, file)]
        unasked = filter(_is_code, [file, *_under(os.getcwd(), file)])
        for path in [*offered, *unasked] if sha256 else ():
            if (content := read_source(path)) and digest(content) == sha256:
                return Found(State.SAME, _decoded(content))
        doubtful = State.CHANGED if sha256 else State.UNVERIFIED
        for path in offered:
            if _is_code(path) and (content := read_source(path)):
                return Found(doubtful, _decoded(content))
        # Without a digest, whether the file exists is no business of the profile's author.
        exists = _is_code(file) and os.path.isfile(file)
        return Found(doubtful if not sha256 or exists else State.MISSING)


def _is_code(path: str) -> bool:
    """By the name of what it leads to."""
    return "\0" not in path and bool(_SOURCE_NAME.fullmatch(Path(os.path.realpath(path)).name))


def _under(root: str, file: str) -> Iterator[str]:
    """The files that end as `file` does, the best match first. No link or .. leads out of root."""
    for ending in reversed(endings(file.replace("\0", ""))):
        if os.path.isfile(path := os.path.join(root, ending)):
            path = os.path.realpath(path)
            if Path(path).is_relative_to(root):
                yield path


def _decoded(content: bytes) -> str:
    """Compilers count lines by their \\n alone."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", " ")


def _listed(files: list[str]) -> str:
    names = [os.path.basename(file) for file in dict.fromkeys(files)]
    rest = len(names[_MOST_NAMED:])
    return ", ".join(names[:_MOST_NAMED]) + (f" and {plural(rest, 'more file')}" if rest else "")
