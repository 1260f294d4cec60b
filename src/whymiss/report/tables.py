"""The tables that divide memory time."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator

from whymiss.machine.units import format_size
from whymiss.profile.reader import Row
from whymiss.report import breakdown, variables
from whymiss.report.breakdown import Grouping
from whymiss.report.sheet import PARTS, Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.text import UNKNOWN, count, percent, short, source_line, where

_PREFETCHES = "prefetched", "useful", "useless"


def by_object(sheet: Sheet, least_share: float = 0) -> None:
    """With `least_share`, what is left out goes unmentioned."""
    rows = _rows(sheet, breakdown.BY_OBJECT)
    least = least_share * (sheet.totals["memtime"] or 0)
    rows[1:] = [row for row in rows[1:] if (row["memtime"] or 0) >= least]
    shown = variables.among(rows) if sheet.top else "true"
    in_fields = f"field IS NOT NULL AND {shown}"
    fields = _parts(sheet, breakdown.BY_OBJECT, breakdown.BY_FIELD, in_fields)
    sizes = breakdown.object_sizes(sheet.profile, sheet.machine, shown)

    def lines() -> Iterator[list[str]]:
        for row, name in zip(rows, variables.names(rows), strict=True):
            size = sizes.get(variables.key(row))
            yield [name, format_size(size) if size else UNKNOWN, *_with_line(sheet, row)]
            for field in fields(row):
                yield [f"  .{short(field['field'])}", "", *_with_line(sheet, field)]

    headings = [Heading("variable"), *figures("size"), *sheet.cost_headings]
    sheet.table([*headings, Heading("hottest line")], lines(), () if least_share else rows)


def by_function(sheet: Sheet) -> None:
    _functions(sheet, lambda row: [])


def by_function_and_object(sheet: Sheet) -> None:
    _functions(sheet, _parts(sheet, breakdown.BY_FUNCTION, breakdown.BY_FUNCTION_AND_OBJECT))


def with_callees(sheet: Sheet) -> None:
    sheet.has_sharing = sheet.has_remote = False  # these are not added up along calls
    rows = breakdown.with_callees(sheet.profile, sheet.machine, sheet.top)
    sheet.table(
        [Heading("function with callees"), *sheet.cost_headings, *figures("own time")],
        ([short(row["function"]), *sheet.costs(row), sheet.share(row["own"] or 0)] for row in rows),
        rows,
    )


def by_line(sheet: Sheet) -> None:
    with_objects(
        sheet,
        breakdown.BY_LINE,
        [Heading("line"), Heading("function")],
        lambda row: [source_line(row) or UNKNOWN, short(row["function"])],
    )


def by_instruction(sheet: Sheet) -> None:
    def label(row: Row) -> list[str]:
        at = row["address"] and f"{os.path.basename(row['module'] or '')}+{row['address']:#x}"
        return [at or UNKNOWN, source_line(row) or UNKNOWN, short(row["function"])]

    headings = [Heading("instruction"), Heading("line"), Heading("function")]
    with_objects(sheet, breakdown.BY_INSTRUCTION, headings, label)


def by_thread(sheet: Sheet) -> None:
    grouping = breakdown.BY_THREAD
    threads = sheet.rows("SELECT * FROM threads WHERE machine = $1")
    facts = {grouping.key(thread): thread for thread in threads}
    ranks = ["mpi_rank"] * (sheet.totals["ranks"] > 1)

    def label(row: Row) -> list[str]:
        cells = [str(row[key]) for key in (*ranks, "process", "thread")]
        if thread := facts.get(grouping.key(row)):
            waiting = percent(thread["waited"], thread["ended"] - thread["started"])
            return [*cells, str(thread["cpu"]), str(thread["node"]), waiting]
        return cells + [UNKNOWN] * 3 * bool(threads)

    titles = ["rank"] * len(ranks) + ["process", "thread"]
    with_objects(
        sheet, grouping, figures(*titles, *["CPU", "node", "waiting"] * bool(threads)), label
    )


def by_level(sheet: Sheet) -> None:
    counts = "loads", "stores", "hits", "misses", "cold", "capacity", "conflict", "coherence"
    columns = *counts, "bytes_in", "bytes_out"
    sums = ", ".join(f"sum({name}) AS {name}" for name in (*columns, *_PREFETCHES))
    rows = sheet.rows(
        f"SELECT level, {sums} FROM levels WHERE machine = $1 GROUP BY level ORDER BY level"
    )
    sheet.table(
        [Heading("cache"), *figures(*counts, "bytes in", "bytes out")],
        ([f"L{row['level']}", *(count(row[name]) for name in columns)] for row in rows),
    )
    if filled := [row for row in rows if row["prefetched"]]:
        sheet.table(
            [Heading("cache"), *figures(*_PREFETCHES, "accuracy", "coverage")],
            (
                [
                    f"L{row['level']}",
                    *(count(row[name]) for name in _PREFETCHES),
                    percent(row["useful"], row["prefetched"]),
                    percent(row["useful"], row["useful"] + row["misses"]),
                ]
                for row in filled
            ),
        )


def with_objects(
    sheet: Sheet, grouping: Grouping, headings: list[Heading], label: Callable[[Row], list[str]]
) -> None:
    rows = _rows(sheet, grouping)
    sheet.table(
        [*headings, *sheet.cost_headings, Heading("hottest variable")],
        ([*label(row), *sheet.costs(row), short(row["hottest"]["object"])] for row in rows),
        rows,
        spare=("TLB miss", "true", "LLC miss", "CPU", "host"),
    )


def _functions(sheet: Sheet, objects: Callable[[Row], list[Row]]) -> None:
    rows = _rows(sheet, breakdown.BY_FUNCTION)

    def lines() -> Iterator[list[str]]:
        for row in rows:
            yield [short(row["function"]), *_with_line(sheet, row)]
            parts = objects(row)
            for part, name in zip(parts, variables.names(parts), strict=True):
                yield [f"  {name}", *_with_line(sheet, part)]

    sheet.table([Heading("function"), *sheet.cost_headings, Heading("hottest line")], lines(), rows)


def _rows(sheet: Sheet, grouping: Grouping) -> list[Row]:
    return breakdown.breakdown(sheet.profile, sheet.machine, grouping, sheet.top)


def _parts(
    sheet: Sheet, whole: Grouping, part: Grouping, condition: str = "true"
) -> Callable[[Row], list[Row]]:
    parts = defaultdict(list)
    for row in breakdown.breakdown(sheet.profile, sheet.machine, part, None, condition):
        parts[whole.key(row)].append(row)
    return lambda row: parts[whole.key(row)][: PARTS if sheet.top else None]


def _with_line(sheet: Sheet, row: Row) -> list[str]:
    return [*sheet.costs(row), where(row["hottest"])]
