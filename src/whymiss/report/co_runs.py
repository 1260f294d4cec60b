"""Programs that were replayed together, and what dividing the banks or the cache does to them."""

import itertools

from whymiss.machine.units import format_size
from whymiss.profile.reader import Row
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.text import UNKNOWN, count, duration, energy, plural, short

_STAGE = "list_position(['alone', 'shared', 'partitioned'], arrangement)"
PROGRAMS = f"FROM co_runs WHERE machine = $1 ORDER BY run, {_STAGE}"
TOTALS = f"FROM co_run_totals WHERE machine = $1 ORDER BY {_STAGE}"
PARTITIONS = "FROM partitions WHERE machine = $1 ORDER BY first_colour"
CURVES = "FROM colour_curves WHERE machine = $1 ORDER BY run, colours"
_MOST_PARTIES = 8  # that a sentence names


def by_co_run(sheet: Sheet) -> None:
    if not sheet.has_rows("co_runs"):
        sheet.say("This profile is of no co-run; `whymiss replay A.trace B.trace --together` is.")
        return
    sheet.table(
        [
            *(Heading("program"), Heading("run")),
            *figures("time", "slowdown", "LLC misses", "row conflicts"),
            *figures("with threads", "with processes"),
        ],
        map(_program, sheet.rows(PROGRAMS)),
        spare=("row conflicts", "LLC misses", "with threads"),
    )
    sheet.table(
        [Heading("all programs"), *figures("throughput", "worst slowdown", "DRAM energy")],
        map(_total, sheet.rows(TOTALS)),
    )
    if parties := sheet.rows(PARTITIONS):
        named = [f"{_party(row)} has {_extent(row)}" for row in parties[:_MOST_PARTIES]]
        rest = f", and {count(len(parties) - len(named))} more" * (len(parties) > len(named))
        sheet.say(f"The partition: {', '.join(named)}{rest}.")
    _curves(sheet)


def _program(row: Row) -> list[str]:
    counts = "llc_misses", "row_conflicts", "thread_conflicts", "process_conflicts"
    return [
        *(short(row["program"]), row["arrangement"]),
        *(duration(row["seconds"]), _times(row["slowdown"])),
        *(count(row[name]) for name in counts),
    ]


def _total(row: Row) -> list[str]:
    if row["arrangement"] == "alone":
        return ["one after another", UNKNOWN, UNKNOWN, energy(row["energy"])]
    throughput = f"{row['throughput']:.3f} of {row['programs']}"
    return [row["arrangement"], throughput, _times(row["worst_slowdown"]), energy(row["energy"])]


def _curves(sheet: Sheet) -> None:
    """A row for each number of colours, and a column for each program."""
    curves = [list(rows) for _, rows in itertools.groupby(sheet.rows(CURVES), lambda r: r["run"])]
    if curves:
        sheet.table(
            [Heading("time alone with"), *figures(*(short(each[0]["program"]) for each in curves))],
            (
                [
                    _extent(points[0]),
                    *(f"{duration(row['seconds'])} {_times(row['slowdown'])}" for row in points),
                ]
                for points in zip(*curves, strict=True)
            ),
        )


def _party(row: Row) -> str:
    name = short(row["program"])
    return name if row["thread"] is None else f"thread {row['thread']} of {name}"


def _extent(row: Row) -> str:
    return plural(row["banks"], "bank") if row["banks"] else format_size(row["cache_bytes"])


def _times(ratio: float) -> str:
    return f"{ratio:.3f}x"
