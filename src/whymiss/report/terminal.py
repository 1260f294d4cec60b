"""Prints sentences and tables. No text is ever read as markup."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from whymiss.text import printable

_UNLIMITED = 1 << 30
_MEASURE = 100  # the longest line of prose
_GAP = "  "
_NAME = 16  # the least room in which a wrapped name is still read easily


class Heading(NamedTuple):
    title: str
    numeric: bool = False  # aligned right, and never wrapped


def figures(*titles: str) -> list[Heading]:
    return [Heading(title, numeric=True) for title in titles]


class Terminal:
    def __init__(self, *, stderr: bool = False, fit: bool = True) -> None:
        """With `fit`, tables are wrapped to a terminal's width. In a file a row is a line."""
        self._console = _Console(stderr=stderr, highlight=False)
        self._encoding = self._console.encoding
        if not (fit and self._console.is_terminal):
            self._console.width = _UNLIMITED

    @property
    def width(self) -> int:
        return self._console.width

    @property
    def has_unicode(self) -> bool:
        return self._encoding.startswith("utf")

    def say(self, sentence: str = "", style: str = "") -> None:
        self._console.print(Text(self._shown(sentence), style), soft_wrap=True)

    def paragraph(self, text: str, label: str) -> None:
        """Lines after the first are indented as far as the label is wide."""
        lines = textwrap.wrap(
            printable(text),
            max(min(self.width, _MEASURE), _NAME),
            initial_indent=label,
            subsequent_indent=" " * len(label),
            break_long_words=False,
            break_on_hyphens=False,
        )
        for line in lines if self._console.is_terminal else [label + text]:
            self.say(line)

    def table(
        self, headings: Sequence[Heading], rows: Iterable[Sequence[str]], spare: Sequence[str] = ()
    ) -> None:
        """The `spare` columns are left out, in turn, while names would get too little room."""
        titles = [heading.title for heading in headings]
        lines = [[self._shown(cell) for cell in row] for row in (titles, *rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        kept = list(range(len(headings)))
        least = [w if h.numeric else min(w, _NAME) for h, w in zip(headings, widths, strict=True)]
        dropped = []
        for title in spare:
            if title in titles and _span([least[index] for index in kept]) > self.width:
                kept.remove(titles.index(title))
                dropped.append(title)
        self._lay_out(
            [headings[index] for index in kept],
            [[line[index] for index in kept] for line in lines],
            [widths[index] for index in kept],
        )
        if dropped:
            self.say(f"A wider terminal or a pipe also shows: {', '.join(dropped)}.", "dim")

    def _lay_out(self, headings: list[Heading], lines: list[list[str]], widths: list[int]) -> None:
        if _span(widths) > self.width:
            self._console.print(_wrapped(headings, lines))
            return
        # rich takes a millisecond over each row, so it lays out only the tables that must wrap.
        first, *rest = (_GAP.join(map(_pad, line, widths, headings)).rstrip() for line in lines)
        self.say(first, "bold")
        self._console.file.writelines(f"{line}\n" for line in rest)

    def _shown(self, text: str) -> str:
        return printable(text).encode(self._encoding, "backslashreplace").decode(self._encoding)


def _span(widths: list[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _pad(cell: str, width: int, heading: Heading) -> str:
    padding = " " * (width - cell_len(cell))
    return padding + cell if heading.numeric else cell + padding


def _wrapped(headings: Sequence[Heading], lines: list[list[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for title, (_, numeric) in zip(lines[0], headings, strict=True):
        table.add_column(
            Text(title), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for line in lines[1:]:
        table.add_row(*map(Text, line))
    return table


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with status 1
