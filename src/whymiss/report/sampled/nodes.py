"""Latency by memory node, who placed each variable, and who uses which part of it."""

from collections.abc import Iterator

from whymiss.profile.reader import Row
from whymiss.report import breakdown, numa, variables
from whymiss.report.sampled import figures
from whymiss.report.sheet import PARTS, Sheet
from whymiss.report.terminal import Heading
from whymiss.report.terminal import figures as numeric
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.text import UNKNOWN, number, percent, spans, where

_WORTH_A_REMARK = 0.1  # share of memory time
_THREADS = 16  # shown for a variable, unless all are


def by_node(sheet: Sheet) -> None:
    pairs = sheet.first_rows(
        """
        SELECT node, home, remote, sum(samples) AS samples, sum(memtime) AS memtime,
            weighted_avg(latency, samples) AS latency
        FROM node_latencies WHERE machine = $1 GROUP BY ALL
        """,
        "memtime DESC, node, home",
    )
    sheet.table(
        [*numeric("CPU's node"), Heading("memory"), *numeric("memory time", "samples", "latency")],
        (
            [
                number(row["node"]),
                memory_name(row),
                sheet.share(row["memtime"]),
                figures.samples(row["samples"]),
                figures.mean(row["latency"], 1),
            ]
            for row in pairs
        ),
        pairs,
    )
    numa.placement_table(sheet, numa.with_placement(sheet, _variables(sheet)), "samples", _use)


def _use(row: Row) -> list[str]:
    return [figures.samples(row["samples"]), percent(row["remote_memtime"], row["memtime"])]


def memory_name(row: Row) -> str:
    if row["home"] is not None:
        return f"node {row['home']}{', remote' * bool(row['remote'])}"
    return "another node" if row["remote"] else "a cache, or unknown"


def remarks(sheet: Sheet) -> Iterator[str]:
    if (remote := sheet.totals["remote_memtime"] or 0) >= _WORTH_A_REMARK * sheet.totals["memtime"]:
        yield f"{sheet.share(remote)} of memory time is on data from another node."


def by_range(sheet: Sheet) -> None:
    chosen = _variables(sheet)[: PARTS if sheet.top else None]
    ranges = sheet.rows(
        f"""
        SELECT {VARIABLE}, mpi_rank, process, thread, low, high, samples
        FROM {with_variables("ranges")} WHERE list_contains($2::BIGINT[], variable_id)
        ORDER BY process, low, thread
        """,
        [row["variable_id"] for row in chosen],
    )

    headings = [Heading("variable"), *sheet.owner_headings]
    headings += numeric("thread", "from", "to", "samples")

    def lines() -> Iterator[list[str]]:
        for row, name in zip(chosen, variables.names(chosen), strict=True):
            own = [each for each in ranges if variables.key(each) == variables.key(row)]
            shown = own[: _THREADS if sheet.top else None]
            for index, each in enumerate(shown):
                cells = [number(each["thread"]), f"{each['low']:#x}", f"{each['high']:#x}"]
                yield [
                    name * (not index),
                    *sheet.owner(each),
                    *cells,
                    figures.samples(each["samples"]),
                ]
            if len(shown) < len(own):
                yield [f"  and {len(own) - len(shown)} more", *[""] * (len(headings) - 1)]

    sheet.table(headings, lines(), chosen)


def by_page(sheet: Sheet) -> None:
    rows = sheet.first_rows(
        f"""
        SELECT * FROM (
            SELECT run, mpi_rank, process, address, {VARIABLE}, list(DISTINCT home) AS homes,
                list(DISTINCT node) AS nodes, sum(memtime) AS memtime, sum(samples) AS samples,
                coalesce(sum(memtime) FILTER (node != home), 0) AS remote
            FROM {with_variables("page_traffic")} GROUP BY ALL
        )
        LEFT JOIN (SELECT run, process, address, first_thread, function, file, line FROM pages)
            USING (run, process, address)
        """,
        "remote DESC, memtime DESC, process, address",
    )
    headings = [*sheet.owner_headings, *numeric("page"), Heading("variable")]
    headings += numeric("home", "used by", "memory time", "samples", "remote", "first touched by")
    sheet.table(
        [*headings, Heading("at")],
        (
            [
                *sheet.owner(row),
                f"{row['address']:#x}",
                name,
                spans(row["homes"]),
                spans(row["nodes"]),
                sheet.share(row["memtime"]),
                figures.samples(row["samples"]),
                percent(row["remote"], row["memtime"]),
                number(row["first_thread"]),
                where(row) if row["function"] else UNKNOWN,
            ]
            for row, name in zip(rows, variables.names(rows), strict=True)
        ),
        rows,
    )


def _variables(sheet: Sheet) -> list[Row]:
    return breakdown.breakdown(sheet.profile, sheet.machine, breakdown.BY_OBJECT, sheet.top)
