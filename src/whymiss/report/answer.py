"""Prints the answer to a user's SQL."""

import codecs
import csv
import itertools
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from whymiss.profile.asking import asking, column_names
from whymiss.profile.reader import fetch, open_profile
from whymiss.report.caveats import missing_ranks
from whymiss.report.terminal import Heading, Terminal

Rows = Iterator[tuple[Any, ...]]

_MAX_TABLE_ROWS = 1000


def print_answer(path: Path, sql: str, format: str) -> None:
    printer = {"table": _print_table, "csv": _print_csv, "json": _print_json}[format]
    with open_profile(path) as profile:
        for sentence in missing_ranks(profile):
            Terminal(stderr=True).say(sentence, "yellow")
        with asking(profile, sql) as result:
            titles = [column[0] for column in result.description]
            printer(column_names(result) if format == "json" else titles, fetch(result))


def _print_table(names: list[str], rows: Rows) -> None:
    shown = list(itertools.islice(rows, _MAX_TABLE_ROWS))
    headings = [
        Heading(name, any(isinstance(row[index], int | float | Decimal) for row in shown))
        for index, name in enumerate(names)
    ]
    Terminal(fit=False).table(headings, ([_cell(value) for value in row] for row in shown))
    if next(rows, None) is not None:
        Terminal(stderr=True).say(
            f"These are the first {_MAX_TABLE_ROWS:,} rows; --format csv or json prints them all."
        )


def _cell(value: object) -> str:
    if value is None:
        return "NULL"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _print_csv(names: list[str], rows: Rows) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(sys.stdout.buffer), lineterminator="\n")
    writer.writerows(map(_inert, row) for row in itertools.chain([names], rows))


def _inert(value: object) -> object:
    """Keeps a spreadsheet from running a name as a formula."""
    formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if formula else value


def _print_json(names: list[str], rows: Rows) -> None:
    """NaN and the infinities, which JSON lacks, become null."""
    encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode
    write = sys.stdout.buffer.write
    write(b"[")
    for index, row in enumerate(rows):
        write((b",\n" if index else b"") + encode(dict(zip(names, row, strict=True))))
    write(b"]\n")
