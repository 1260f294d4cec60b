"""Prints sentences and tables. No text is ever read as markup."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from whymiss.report.text import printable

_UNLIMITED = 1 << 20


class Heading(NamedTuple):
    title: str
    numeric: bool = False  # aligned right, and never wrapped


def figures(*titles: str) -> list[Heading]:
    return [Heading(title, numeric=True) for title in titles]


class Terminal:
    def __init__(self, *, stderr: bool = False, fit: bool = True) -> None:
        """With `fit`, tables are wrapped to a terminal's width. In a file a row is a line."""
        self._console = _Console(stderr=stderr, highlight=False)
        if not (fit and self._console.is_terminal):
            self._console.width = _UNLIMITED

    @property
    def width(self) -> int:
        return self._console.width

    @property
    def has_unicode(self) -> bool:
        return self._console.encoding.startswith("utf")

    def say(self, sentence: str = "", style: str = "") -> None:
        self._console.print(self._text(sentence, style), soft_wrap=True)

    def table(self, headings: Sequence[Heading], rows: Iterable[Sequence[str | Text]]) -> None:
        table = Table(box=None, pad_edge=False)
        for title, numeric in headings:
            table.add_column(
                self._text(title),
                justify="right" if numeric else "left",
                no_wrap=numeric,
                overflow="fold",
            )
        for row in rows:
            table.add_row(*(cell if isinstance(cell, Text) else self._text(cell) for cell in row))
        self._console.print(table)

    def _text(self, text: str, style: str = "") -> Text:
        encoding = self._console.encoding
        return Text(printable(text).encode(encoding, "backslashreplace").decode(encoding), style)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with status 1
