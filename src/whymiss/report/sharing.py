"""Cache lines that threads take from each other."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from whymiss.profile.reader import Row
from whymiss.report import breakdown, variables
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.text import count, number, numbered, percent, short, spans, where

_USES = 8  # shown for a cache line, unless all are
_MISSES = "sum(false_sharing_misses) AS false_misses, sum(true_sharing_misses) AS true_misses"
_THREADS = (
    "list(DISTINCT thread) FILTER (stores > 0) AS writers, "
    "list(DISTINCT thread) FILTER (loads > 0) AS readers"
)
_LINE = "run, process, cache_line"
CONDITIONS = {"other alignment": "at another alignment", "128-byte lines": "with 128-byte lines"}
_WORTH_A_REMARK = 0.02  # share of memory time
_MOSTLY_SHARING = 0.2  # share of a variable's L1 misses
_REMARKS = 2


def by_sharing(sheet: Sheet) -> None:
    totals = sheet.totals
    if totals["false_sharing_misses"] is None:
        sheet.say("This profile has no counts of sharing; run the program again.")
        return
    if totals["false_sharing_misses"] or totals["true_sharing_misses"]:
        _variables(sheet)
        _cache_lines(sheet)
    else:
        sheet.say("No thread missed because another had written to its cache line.")
    _potential(sheet)


def remarks(sheet: Sheet) -> Iterator[str]:
    if not sheet.has_sharing:
        return
    costliest = breakdown.breakdown(sheet.profile, sheet.machine, breakdown.BY_OBJECT, sheet.top)
    rows = [
        row
        for row in costliest
        if row["memtime"] >= _WORTH_A_REMARK * sheet.totals["memtime"]
        and _sharing_misses(row) > _MOSTLY_SHARING * row["l1_misses"]
    ][:_REMARKS]
    for row, name in zip(rows, variables.names(rows), strict=True):
        is_false = row["false_sharing_misses"] >= row["true_sharing_misses"]
        kind = "false" if is_false else "true"
        [line] = sheet.rows(
            f"SELECT {_THREADS} FROM {with_variables('sharing')} "
            "WHERE kind = 'actual' AND variable_id = $2",
            row["variable_id"],
        )
        writers = f", written by {numbered('thread', line['writers'])}," if line["writers"] else ""
        share = percent(row[f"{kind}_sharing_misses"], row["l1_misses"])
        yield f"{name}{writers} has {share} of its L1 misses from {kind} sharing."


def _sharing_misses(row: Row) -> int:
    return int(row["false_sharing_misses"] + row["true_sharing_misses"])


def _variables(sheet: Sheet) -> None:
    rows = sheet.first_rows(
        f"""
        SELECT {VARIABLE}, sum(false_misses) AS false_misses, sum(true_misses) AS true_misses,
            sum(l1_misses) AS l1_misses, sum(memtime) AS memtime,
            first(place ORDER BY false_misses + true_misses DESC, place) AS hottest
        FROM (
            SELECT {VARIABLE}, struct_pack(function, file, line) AS place, {_MISSES},
                sum(l1_misses) AS l1_misses, sum(memtime) AS memtime
            FROM {with_variables("costs")} GROUP BY ALL
        )
        GROUP BY {VARIABLE} HAVING sum(false_misses + true_misses) > 0
        """,
        f"false_misses + true_misses DESC, {VARIABLE}",
    )
    sheet.table(
        [
            Heading("variable"),
            *figures("memory time", "false sharing", "true sharing", "of L1 misses"),
            Heading("hottest line"),
        ],
        (
            [
                name,
                sheet.share(row["memtime"]),
                *_misses(row),
                percent(row["false_misses"] + row["true_misses"], row["l1_misses"]),
                where(row["hottest"]),
            ]
            for row, name in zip(rows, variables.names(rows), strict=True)
        ),
        rows,
        spare=("of L1 misses",),
    )


def _cache_lines(sheet: Sheet) -> None:
    lines_sql = f"""
        SELECT {_LINE}, mpi_rank, {_MISSES} FROM sharing WHERE machine = $1 AND kind = 'actual'
        GROUP BY ALL
    """
    order = f"false_misses + true_misses DESC, {_LINE}"
    lines = sheet.first_rows(lines_sql, order)
    if not lines:
        return
    # Threads that do the same to the same element are one use.
    uses = sheet.rows(
        f"""
        SELECT {_LINE}, {VARIABLE}, element, field, function, file, line, {_MISSES}, {_THREADS},
            min(block_offset) AS block_offset, min(alignment) AS alignment,
            sum(loads) AS loads, sum(stores) AS stores
        FROM {with_variables("sharing")}
        SEMI JOIN (SELECT * FROM ({lines_sql}) ORDER BY {order} LIMIT $2) USING ({_LINE})
        WHERE kind = 'actual'
        GROUP BY {_LINE}, block_start, {VARIABLE}, element, field, function, file, line
        ORDER BY false_misses + true_misses DESC, stores DESC, loads DESC,
            block_offset, {VARIABLE}, function, file, line
        """,
        sheet.top,
    )
    cells = line_cells(
        sheet,
        lines,
        uses,
        lambda line: [*[""] * 8, *_misses(line), ""],
        _use,
        order=lambda use: (use["name"], use["block_offset"]),
    )
    sheet.table(
        [
            *sheet.owner_headings,
            Heading("cache line"),
            *figures("element"),
            Heading("field"),
            *figures("offset", "aligned", "writers", "readers", "stores", "loads", "false", "true"),
            Heading("line"),
        ],
        cells,
        lines,
        spare=("loads", "stores", "aligned", "offset", "readers"),
    )


def line_cells(
    sheet: Sheet,
    lines: list[Row],
    uses: list[Row],
    of_line: Callable[[Row], list[str]],
    of_use: Callable[[Row], list[str]],
    order: Callable[[Row], Any],
) -> Iterator[list[str]]:
    """Each cache line's address, and under it the variables of its first uses, in that order."""
    by_line = defaultdict(list)
    for use, name in zip(uses, variables.names(uses), strict=True):
        by_line[use["run"], use["process"], use["cache_line"]].append(use | {"name": name})
    for line in lines:
        owner, cells = sheet.owner(line), of_line(line)
        yield [*owner, f"{line['cache_line']:#x}", *cells]
        every = by_line[line["run"], line["process"], line["cache_line"]]
        shown, indent = every[: _USES if sheet.top else None], [""] * len(owner)
        for use in sorted(shown, key=order):
            yield [*indent, f"  {use['name']}", *of_use(use)]
        if len(shown) < len(every):
            yield [*indent, f"  and {len(every) - len(shown)} more", *[""] * len(cells)]


def _use(use: Row) -> list[str]:
    return [
        number(use["element"]),
        short(use["field"]),
        number(use["block_offset"]),
        number(use["alignment"]),
        *_threads(use),
        count(use["stores"]),
        count(use["loads"]),
        *_misses(use),
        where(use),
    ]


def _potential(sheet: Sheet) -> None:
    rows = sheet.first_rows(
        f"""
        SELECT {VARIABLE}, kind, {_THREADS}, count(DISTINCT ({_LINE})) AS cache_lines,
            min(alignment) AS alignment, sum(stores) AS stores,
            first(struct_pack(function, file, line) ORDER BY stores DESC, file, line) AS hottest
        FROM {with_variables("sharing")} WHERE kind != 'actual' GROUP BY {VARIABLE}, kind
        """,
        f"stores DESC, kind, {VARIABLE}",
    )
    if rows:
        sheet.table(
            [
                Heading("variable"),
                Heading("would be shared"),
                *figures("cache lines", "aligned", "writers", "readers", "stores"),
                Heading("hottest line"),
            ],
            (
                [
                    name,
                    CONDITIONS.get(row["kind"], short(row["kind"])),
                    count(row["cache_lines"]),
                    number(row["alignment"]),
                    *_threads(row),
                    count(row["stores"]),
                    where(row["hottest"]),
                ]
                for row, name in zip(rows, variables.names(rows), strict=True)
            ),
            rows,
            spare=("stores", "cache lines", "readers"),
        )


def _misses(row: Row) -> list[str]:
    return [count(row["false_misses"]), count(row["true_misses"])]


def _threads(row: Row) -> list[str]:
    return [spans(row["writers"] or ()), spans(row["readers"] or ())]
