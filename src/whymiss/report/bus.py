"""The report on a trace of the memory bus, which knows the DRAM and nothing above it."""

from collections.abc import Callable

from whymiss.profile.views import DRAM_SUMS
from whymiss.report import dram
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import figures
from whymiss.text import count, energy, number, percent, plural


def heading(sheet: Sheet) -> str:
    [row] = sheet.rows("SELECT sum(requests) AS requests FROM dram WHERE machine = $1")
    requests = plural(row["requests"], "request")
    return f"{requests} in {sheet.foreign_format} format, served by the DRAM of {sheet.machine}."


def table(by: str) -> Callable[[Sheet], None]:
    tables = {"object": briefly, "thread": briefly, "dram": dram.by_dram, "page": _by_page}
    return tables.get(by, _lacking)


def briefly(sheet: Sheet) -> None:
    sheet.say(" ".join([dram.memory(sheet), *dram.remarks(sheet)]))
    rows = sheet.first_rows(
        f"""
        SELECT process, pid, pages, {DRAM_SUMS} FROM dram
        JOIN (SELECT run, process, pid FROM processes) USING (run, process)
        LEFT JOIN (
            SELECT run, process, count(DISTINCT address) AS pages FROM bus_pages GROUP BY ALL
        ) USING (run, process)
        WHERE machine = $1 GROUP BY ALL
        """,
        "requests DESC, process",
    )
    first = 0 if sheet.has_rows("bus_pages") else 3
    titles = "process", "pid", "pages", "reads", "writes", "row hits", "conflicts", "energy"
    lines = (
        [
            *(number(row["process"]), number(row["pid"])),
            *(count(row[name]) for name in ("pages", "reads", "writes")),
            *(percent(row[name], row["requests"]) for name in ("row_hits", "row_conflicts")),
            energy(row["energy"]),
        ]
        for row in rows
    )
    sheet.table(figures(*titles[first:]), (line[first:] for line in lines), rows)


def _by_page(sheet: Sheet) -> None:
    if not sheet.has_rows("bus_pages"):
        sheet.say("Only an HMTT trace that is replayed with --page-table tells its pages.")
        return
    rows = sheet.first_rows(
        "FROM bus_pages WHERE machine = $1", "reads + writes DESC, pid, address"
    )
    lines = (
        [
            number(row["pid"]),
            *(hex(row[name]) for name in ("address", "physical")),
            *(count(row[name]) for name in ("reads", "writes")),
        ]
        for row in rows
    )
    sheet.table(figures("pid", "virtual page", "physical frame", "reads", "writes"), lines, rows)


def _lacking(sheet: Sheet) -> None:
    sheet.say("A trace of the memory bus does not tell that; --by dram shows what it does.")
