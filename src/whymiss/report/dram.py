"""What reaches the DRAM: whose requests, how their rows fare, when, and for how much energy."""

from collections.abc import Iterator, Sequence

from whymiss.profile.reader import Row
from whymiss.profile.views import DRAM_SUMS
from whymiss.report import variables
from whymiss.report.extract import Extract
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.text import (
    count,
    describe_dram,
    duration,
    energy,
    number,
    percent,
    plural,
    short,
)

_TITLES = "requests", "reads", "writes", "walks", "I/O", "row hits", "conflicts", "by others"
_SPARE = "walks", "stall", "reads", "writes", "I/O"
_STRETCHES = 16
_BAR = 30
_RIVALS = 5


def by_dram(sheet: Sheet) -> None:
    if not sheet.has_rows("dram_totals"):
        sheet.say("The DRAM was not modelled; `whymiss run --dram` and `replay --dram` do that.")
        return
    sheet.say(memory(sheet))
    for sentence in remarks(sheet):
        sheet.terminal.say(sentence)
    rows = sheet.first_rows(
        f"SELECT {VARIABLE}, {DRAM_SUMS} FROM {with_variables('dram')} GROUP BY ALL",
        f"requests DESC, {VARIABLE}",
    )
    _table(sheet, [Heading("variable")], [[name] for name in variables.names(rows)], rows)
    rows = sheet.first_rows(
        "SELECT * FROM dram_by_thread WHERE machine = $1", "requests DESC, run, process, thread"
    )
    threads = [[*sheet.owner(row), number(row["thread"])] for row in rows]
    _table(sheet, [*sheet.owner_headings, *figures("thread")], threads, rows)
    _rivals(sheet)
    _bandwidth(sheet)


def memory(sheet: Extract) -> str:
    [row] = sheet.rows("FROM dram_totals WHERE machine = $1 ORDER BY run LIMIT 1")
    return describe_dram(row)


def remarks(sheet: Extract) -> Iterator[str]:
    if not sheet.has_rows("dram"):
        return
    [total] = sheet.rows(f"SELECT {DRAM_SUMS} FROM dram WHERE machine = $1")
    [whole] = sheet.rows(
        "SELECT max(seconds) AS seconds, sum(refresh_energy + standby_energy) AS background "
        "FROM dram_totals WHERE machine = $1"
    )
    requests, joules = total["requests"], total["energy"] + whole["background"]
    yield (
        f"DRAM: {plural(requests, 'request')} in {duration(whole['seconds'])}, "
        f"{percent(total['row_hits'], requests)} row hits, "
        f"{percent(total['row_conflicts'], requests)} conflicts; {energy(joules)}, "
        f"of which {percent(whole['background'], joules)} is standby and refresh."
    )


def _table(
    sheet: Sheet, headings: Sequence[Heading], names: Sequence[list[str]], rows: Sequence[Row]
) -> None:
    sheet.table(
        [*headings, *figures(*_TITLES, "stall", "energy")],
        (
            [
                *name,
                *(count(row[each]) for each in ("requests", "reads", "writes", "walk_reads")),
                count(row["io_reads"] + row["io_writes"]),
                percent(row["row_hits"], row["requests"]),
                percent(row["row_conflicts"], row["requests"]),
                percent(row["thread_conflicts"] + row["process_conflicts"], row["requests"]),
                duration(row["stall"]),
                energy(row["energy"]),
            ]
            for name, row in zip(names, rows, strict=True)
        ),
        rows,
        _SPARE,
    )


def _rivals(sheet: Sheet) -> None:
    rows = sheet.rows(
        """
        SELECT object, rival_object, who, sum(reopened) AS reopened
        FROM dram_rivals WHERE machine = $1 GROUP BY ALL
        ORDER BY reopened DESC, object, rival_object, who LIMIT $2
        """,
        sheet.top and min(sheet.top, _RIVALS),
    )
    if rows:
        sheet.table(
            [Heading("a row of"), Heading("was closed for"), Heading("by"), *figures("reopened")],
            (
                [
                    short(row["object"]),
                    short(row["rival_object"]),
                    row["who"],
                    count(row["reopened"]),
                ]
                for row in rows
            ),
        )


def _bandwidth(sheet: Sheet) -> None:
    """A stretch is a whole number of the widest slots."""
    rows = sheet.rows(
        f"""
        WITH slots AS (FROM dram_timeline WHERE machine = $1),
        sizes AS (SELECT max(ended - started) AS slot, max(ended) AS whole FROM slots),
        stretches AS (
            SELECT slot * ceil(round(whole / slot) / {_STRETCHES}) AS width, whole FROM sizes
        ),
        parts AS (
            SELECT cause, floor((started + ended) / 2 / width) * width AS start,
                bytes / least(width, whole - start) AS rate
            FROM slots, stretches
        )
        SELECT start, sum(rate) AS total,
            sum(rate * (cause IN ('demand', 'prefetch', 'walk'))::INT) AS inward,
            sum(rate * (cause IN ('write-back', 'non-temporal'))::INT) AS outward,
            sum(rate * (cause LIKE 'I/O%')::INT) AS io
        FROM parts GROUP BY ALL ORDER BY start
        """
    )
    most = max((row["total"] for row in rows), default=0)
    sheet.table(
        [*figures("from", "GB/s read", "written", "I/O"), Heading("in all")],
        (
            [
                duration(row["start"]),
                *(f"{row[part] / 1e9:.2f}" for part in ("inward", "outward", "io")),
                sheet.bar(row["total"], most, _BAR),
            ]
            for row in rows
        ),
    )
