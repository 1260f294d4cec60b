"""Prints the answer to a user's SQL."""

import csv
import itertools
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec

from whymiss.errors import WhymissError
from whymiss.profile.asking import asking, distinct
from whymiss.profile.reader import open_profile
from whymiss.report.bars import bars
from whymiss.report.caveats import missing_ranks
from whymiss.report.terminal import Heading, Terminal
from whymiss.text import printable, short

Rows = Iterator[tuple[Any, ...]]

_MAX_TABLE_ROWS = 1000
# Where a spreadsheet could see a formula begin. Some split cells at semicolons or tabs instead.
_FORMULA = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@\uff1d\uff0b\uff0d\uff20])')


def print_answer(path: Path, sql: str, format: str) -> None:
    with asking(path, sql) as profile:
        for sentence in missing_ranks(profile):
            Terminal(stderr=True).say(sentence, "yellow")
        _PRINTERS[format](*profile.stream(sql))


def print_schema(path: Path, view: str | None, format: str) -> None:
    from whymiss.profile.meanings import list_columns, list_views

    with open_profile(path) as profile:
        titles, rows = list_columns(profile, view) if view else list_views(profile)
    if format == "table":
        Terminal().table(list(map(Heading, titles)), ([c or "" for c in row] for row in rows))
    else:
        _PRINTERS[format](titles, iter(rows))


def _print_table(names: list[str], rows: Rows) -> None:
    shown = list(itertools.islice(rows, _MAX_TABLE_ROWS))
    Terminal(fit=False).table(_headings(names, shown), (list(map(_cell, row)) for row in shown))
    _mention_the_rest(rows)


def _print_bars(names: list[str], rows: Rows) -> None:
    shown = list(itertools.islice(rows, _MAX_TABLE_ROWS))
    values = [row[-1] for row in shown]
    if not all(value is None or _is_number(value) for value in values):
        raise WhymissError(
            f"Bars show the last column, and {short(names[-1])!r} is not a number; "
            "select the labels first, as in 'SELECT object, memtime FROM by_object'."
        )
    terminal = Terminal()
    lengths = [None if value is None else float(value) for value in values]
    drawn = bars(lengths, terminal.width // 3, terminal.has_unicode)
    width = max(map(len, drawn), default=0)
    terminal.table(
        [*_headings(names, shown), Heading("", numeric=True)],  # which keeps it from wrapping
        (
            [*(short(_cell(value)) for value in row), bar.ljust(width)]
            for row, bar in zip(shown, drawn, strict=True)
        ),
    )
    _mention_the_rest(rows)


def _headings(names: list[str], rows: list[tuple[Any, ...]]) -> list[Heading]:
    return [
        Heading(name, any(_is_number(row[index]) for row in rows))
        for index, name in enumerate(names)
    ]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal)


def _cell(value: object) -> str:
    if value is None:
        return "NULL"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _mention_the_rest(rows: Rows) -> None:
    if next(rows, None) is not None:
        Terminal(stderr=True).say(
            f"These are the first {_MAX_TABLE_ROWS:,} rows; --format csv or json prints them all."
        )


def _print_csv(names: list[str], rows: Rows) -> None:
    shown = printable if sys.stdout.isatty() else str

    def write(line: str) -> None:
        sys.stdout.buffer.write(shown(line.removesuffix("\r\n")).encode() + b"\n")

    # Before Python 3.13, a cell with a \r is quoted only if lines end in one.
    writer = csv.writer(SimpleNamespace(write=write), lineterminator="\r\n")
    writer.writerows(map(_inert, row) for row in itertools.chain([names], rows))


def _inert(value: object) -> object:
    """Keeps a spreadsheet from running a name as a formula."""
    return value if value is None or _is_number(value) else _FORMULA.sub("'", str(value))


def _print_json(names: list[str], rows: Rows) -> None:
    """NaN and the infinities, which JSON lacks, become null."""
    encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode
    keys = distinct(names)
    write = sys.stdout.buffer.write
    write(b"[")
    for index, row in enumerate(rows):
        write((b",\n" if index else b"") + encode(dict(zip(keys, row, strict=True))))
    write(b"]\n")


_PRINTERS = {"table": _print_table, "bars": _print_bars, "csv": _print_csv, "json": _print_json}
