"""What a policy of `whymiss balance` did in a replay."""

from whymiss.report.extract import Extract
from whymiss.report.moves import amounts, what, whither
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.text import duration

_TOTALS = """
    SELECT any_value(policy) AS policy, min("interval") AS "interval",
        sum(moving_seconds) AS moving,
        (SELECT count(thread) FROM moves WHERE machine = $1) AS threads,
        (SELECT coalesce(sum(bytes), 0) FROM moves WHERE machine = $1) AS bytes
    FROM balancing WHERE machine = $1
"""


def summary(extract: Extract) -> str | None:
    """None if no policy was tried."""
    [totals] = extract.rows(_TOTALS)
    if not totals["policy"]:
        return None
    cost = f", which cost {duration(totals['moving'])}" if totals["moving"] else ""
    return (
        f"The {totals['policy']} policy looked every {duration(totals['interval'])} and moved "
        f"{amounts(totals['bytes'], totals['threads'])}{cost}."
    )


def by_move(sheet: Sheet) -> None:
    sheet.say(summary(sheet) or "This profile tries no policy; `whymiss replay --balance` does.")
    moves = "SELECT * FROM moves WHERE machine = $1"
    if rows := sheet.first_rows(moves, "run, time, process, thread, low"):
        sheet.table(
            [*figures("time"), *sheet.owner_headings, *map(Heading, ("moved", "where", "why"))],
            (
                [duration(row["time"]), *sheet.owner(row), what(row), whither(row), row["reason"]]
                for row in rows
            ),
            rows,
        )
