"""A run with changes, beside the same run without them."""

from collections import defaultdict

from whymiss.profile.reader import Row
from whymiss.report.extract import Extract
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.text import count, duration, percent, short

_MEASURES = {
    "memory time": "memtime",
    "L1 misses": "l1_misses",
    "LLC misses": "llc_misses",
    "TLB misses": "tlb_misses",
    "false sharing": "false_sharing_misses",
    "remote reads": "remote_dram",
}
_WORTH_A_ROW = 0.005  # of memory time, as a variable's difference
_MOST_NODES = 8  # that get a column each
_RUNS = """
    SELECT DISTINCT run, runs.mpi_rank, model_seconds, gain_low, gain_high
    FROM what_ifs JOIN runs USING (run) WHERE runs.machine = $1
"""

# The lines that each memory serves: in all, and for each way to distribute a variable.
PLACEMENTS = """
    SELECT object, distribution, to_node, sum(lines) AS lines,
        sum(lines * (from_node != to_node)::INTEGER) AS remote
    FROM (
        SELECT machine, 0 AS part, 'whole program' AS object, 'as recorded' AS distribution,
            from_node, to_node, reads + writes AS lines FROM baseline_node_traffic
        UNION ALL SELECT machine, 0, 'whole program', 'changed', from_node, to_node,
            reads + writes FROM node_traffic
        UNION ALL SELECT machine, 1, object, distribution, from_node, to_node, lines
        FROM distributions
    )
    WHERE machine = $1 GROUP BY part, object, distribution, to_node
    ORDER BY part, object, distribution
"""


def by_change(sheet: Sheet) -> None:
    if not sheet.has_changes:
        sheet.say("This profile tries no change; `whymiss replay --what-if` does.")
        return
    changes, low, high = trial(sheet)
    sheet.say(f"What if, on {sheet.machine}: {'; '.join(changes)}")
    _before_and_after(sheet)
    _nodes(sheet)
    sheet.say(f"Gain: {low:.2f}-{high:.2f}x{verdict(low, high)}")


def trial(extract: Extract) -> tuple[list[str], float, float]:
    """The changes, and the least and the most that they gain together."""
    rows = extract.rows("SELECT change, gain_low, gain_high FROM what_ifs WHERE machine = $1")
    changes = list(dict.fromkeys(row["change"] for row in rows))
    runs = extract.rows(_RUNS)
    if not all(run["model_seconds"] for run in runs):  # an older profile, or an empty trace
        return changes, min(row["gain_low"] for row in rows), max(row["gain_high"] for row in rows)
    # The ranks of a job run side by side, and other traces one after another.
    whole = sum if runs[0]["mpi_rank"] is None else max
    after = whole([run["model_seconds"] for run in runs])
    low, high = (
        whole([run["model_seconds"] * run[end] for run in runs]) / after
        for end in ("gain_low", "gain_high")
    )
    return changes, low, high


def verdict(low: float, high: float) -> str:
    if high < 0.98:
        return ", so the program would be slower."
    return ", which is not worth 5%." if high < 1.05 else ""


def _before_and_after(sheet: Sheet) -> None:
    """The whole program, then the variables whose memory time differs most."""
    sums = ", ".join(
        f"sum({column}) FILTER (changed = {changed}) AS {when}_{column}"
        for column in _MEASURES.values()
        for when, changed in (("before", False), ("after", True))
    )
    columns = ", ".join(_MEASURES.values())
    whole, *variables = sheet.rows(
        f"""
        SELECT object, {sums},
            abs(coalesce(before_memtime, 0) - coalesce(after_memtime, 0)) AS moved
        FROM (
            SELECT false AS changed, machine, object, {columns} FROM baseline_costs
            UNION ALL SELECT true, machine, object, {columns} FROM costs
        )
        WHERE machine = $1 GROUP BY ROLLUP (object)
        ORDER BY grouping(object) DESC, moved DESC, object LIMIT $2 + 1
        """,
        sheet.top or 1 << 30,
    )
    shown = {
        title: column
        for title, column in _MEASURES.items()
        if whole[f"before_{column}"] or whole[f"after_{column}"]
    }
    least = _WORTH_A_ROW * (whole["before_memtime"] or 0)
    rows = [
        whole | {"object": "whole program"},
        *(row for row in variables if row["moved"] > least),
    ]
    sheet.table(
        [Heading("before -> after"), *figures(*shown)],
        (
            [short(row["object"]), *(_step(row, column) for column in shown.values())]
            for row in rows
        ),
        spare=("false sharing", "TLB misses", "remote reads", "LLC misses"),
    )


def _step(row: Row, column: str) -> str:
    show = duration if column == "memtime" else count
    return f"{show(row[f'before_{column}'])} -> {show(row[f'after_{column}'])}"


def _nodes(sheet: Sheet) -> None:
    """How much of the traffic crosses between nodes, and how evenly their memories bear it."""
    groups: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in sheet.rows(PLACEMENTS):
        groups[row["object"], row["distribution"]].append(row)
    if not any(row["remote"] for rows in groups.values() for row in rows):
        return
    nodes = sorted({row["to_node"] for rows in groups.values() for row in rows})
    titles = [f"memory {node}" for node in nodes] if len(nodes) <= _MOST_NODES else []
    sheet.table(
        [
            Heading("lines read and written"),
            Heading("placed"),
            *figures("remote", *(titles or ["busiest memory"])),
        ],
        (
            [short(name), placed, *_traffic(rows, nodes if titles else [])]
            for (name, placed), rows in groups.items()
        ),
    )


def _traffic(rows: list[Row], nodes: list[int]) -> list[str]:
    lines = {row["to_node"]: row["lines"] for row in rows}
    served = [lines.get(node, 0) for node in nodes] or [max(lines.values())]
    return [percent(sum(row["remote"] for row in rows), sum(lines.values())), *map(count, served)]
