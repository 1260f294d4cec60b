"""The samples as they came."""

from whymiss.profile.reader import Row
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading
from whymiss.text import UNKNOWN, short, where

_NUMBERS = "time", "process", "thread", "cpu", "ip", "address", "latency"
_TEXTS = "kind", "level", "snoop", "tlb", "object"
_TITLES = {"cpu": "CPU", "ip": "IP", "tlb": "TLB", "object": "variable"}
_FORMATS = {"time": ".9f", "ip": "#x", "address": "#x"}


def by_sample(sheet: Sheet) -> None:
    columns = ", ".join((*_NUMBERS, *_TEXTS, "function", "file", "line"))
    source = "FROM samples WHERE machine = $1"
    rows = sheet.rows(f"SELECT {columns} {source} ORDER BY ALL LIMIT $2", sheet.top)
    [whole] = sheet.rows(f"SELECT count(*) AS of {source}")
    shown = [name for name in (*_NUMBERS, *_TEXTS) if any(row[name] is not None for row in rows)]
    sheet.table(
        [*(Heading(_TITLES.get(name, name), name in _NUMBERS) for name in shown), Heading("line")],
        ([*(_cell(row, name) for name in shown), where(row)] for row in rows),
        [whole] * len(rows),
        spare=("snoop", "TLB", "process", "IP", "kind", "CPU"),
    )


def _cell(row: Row, name: str) -> str:
    return UNKNOWN if row[name] is None else short(format(row[name], _FORMATS.get(name, "")))
