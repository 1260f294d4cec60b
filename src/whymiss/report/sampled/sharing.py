"""Contended lines: who uses which of their bytes."""

from collections.abc import Iterator

from whymiss.profile.reader import Row
from whymiss.report.extract import Extract
from whymiss.report.sampled import figures
from whymiss.report.sharing import line_cells
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading
from whymiss.report.terminal import figures as numeric
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.text import UNKNOWN, number, short, spans, where

_WORTH_A_REMARK = 0.05  # share of memory time
_LINE = "run, process, cache_line"
_SUMS = "sum(samples) AS samples, sum(memtime) AS memtime"


def by_sharing(sheet: Sheet) -> None:
    if not sheet.has_rows("sharing"):
        sheet.say(f"No contended line was seen. {method(sheet)}")
        return
    lines = sheet.first_rows(
        f"SELECT {_LINE}, {_SUMS} FROM sharing WHERE machine = $1 GROUP BY ALL",
        f"memtime DESC, {_LINE}",
    )
    uses = sheet.rows(
        f"""
        SELECT {_LINE}, {VARIABLE}, address, element, field, verdict, function, file, line, {_SUMS},
            list(DISTINCT thread) FILTER (is_writer AND thread IS NOT NULL) AS writers,
            list(DISTINCT thread) FILTER (NOT is_writer AND thread IS NOT NULL) AS readers
        FROM {with_variables("sharing")} WHERE list_contains($2::UBIGINT[], cache_line)
        GROUP BY ALL ORDER BY memtime DESC, address, file, line
        """,
        [line["cache_line"] for line in lines],
    )
    cells = line_cells(
        sheet,
        lines,
        uses,
        lambda line: [*[""] * 6, *_cost(sheet, line), ""],
        lambda use: [*_use(use), *_cost(sheet, use), where(use)],
        order=lambda use: use["address"],
    )
    headings = [*sheet.owner_headings, Heading("cache line"), *numeric("byte", "element")]
    headings += [Heading("field"), *numeric("writers", "readers"), Heading("sharing")]
    headings += [*numeric("memory time", "samples"), Heading("line")]
    sheet.table(headings, cells, lines, spare=("element", "readers"))
    sheet.terminal.say(method(sheet), "dim")


def remarks(sheet: Sheet) -> Iterator[str]:
    if not sheet.has_rows("sharing"):
        return
    for row in sheet.rows(
        "SELECT object, verdict, sum(memtime) AS memtime FROM sharing "
        "WHERE machine = $1 AND verdict IS NOT NULL GROUP BY ALL ORDER BY memtime DESC LIMIT 1"
    ):
        if row["memtime"] >= _WORTH_A_REMARK * sheet.totals["memtime"]:
            yield (
                f"{sheet.share(row['memtime'])} of memory time is on lines of "
                f"{short(row['object'])} with {row['verdict']} sharing."
            )


def method(extract: Extract) -> str:
    if extract.sampler == "timer":
        return (
            "A timer sees no transfers, so a line counts as contended if threads on different "
            "CPUs stall on it in turn and one writes to it."
        )
    if extract.totals["contended"] is None:
        return "These samples do not say which loads took a line from another core."
    return "A line is contended if a sampled load took it from a core that had written to it."


def _use(use: Row) -> list[str]:
    return [
        str(use["address"] - use["cache_line"]),
        number(use["element"]),
        short(use["field"]),
        spans(use["writers"] or ()),
        spans(use["readers"] or ()),
        use["verdict"] or UNKNOWN,
    ]


def _cost(sheet: Sheet, row: Row) -> list[str]:
    return [sheet.share(row["memtime"]), figures.samples(row["samples"])]
