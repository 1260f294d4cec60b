"""Where pages lie, who put them there and who uses them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from whymiss.advise.first_touch import chief_touch
from whymiss.profile.reader import Row
from whymiss.report import variables
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.text import UNKNOWN, count, numbered, percent, spans, where

_WIDEST_MATRIX = 16  # nodes; beyond that, the busiest pairs are listed
_HOMES = 4  # shown for a variable
_WORTH_A_REMARK = 0.02  # share of memory time, for the remote reads of a variable
_OFTEN_REMOTE = 0.2  # share of a variable's reads from memory
_NAMES_IN_A_REMARK = 4


def by_node(sheet: Sheet) -> None:
    if not sheet.totals["dram"]:
        say_nothing_recorded(sheet)
        return
    _matrix(sheet)
    placement_table(
        sheet,
        read_from_memory(sheet),
        "lines read",
        lambda row: [count(row["dram"]), percent(row["remote_dram"], row["dram"])],
        spare=("lines read", "memory time"),
    )


def placement_table(
    sheet: Sheet,
    rows: list[Row],
    unit: str,
    use: Callable[[Row], list[str]],
    spare: Sequence[str] = (),
) -> None:
    """For rows with their placement. `use` gives how many units, and the share that is remote."""
    headings = [Heading("variable"), *figures("memory time", unit, "remote"), Heading("homes")]
    sheet.table(
        [*headings, *figures("first touched by"), Heading("at")],
        (
            [name, sheet.share(row["memtime"]), *use(row), *_placement_cells(row)]
            for row, name in zip(rows, variables.names(rows), strict=True)
        ),
        rows,
        spare,
    )


def remarks(sheet: Sheet) -> Iterator[str]:
    """Variables that the same threads placed from the same line share a sentence."""
    if not sheet.has_remote:
        return
    seconds = sheet.description["memory"]["remote_latency"] / sheet.description["ghz"] / 1e9
    rows = [
        row
        for row in read_from_memory(sheet)
        if min(row["remote_dram"] * seconds, row["memtime"])
        >= _WORTH_A_REMARK * sheet.totals["memtime"]
        and row["remote_dram"] >= _OFTEN_REMOTE * row["dram"]
    ]
    alike: defaultdict[str, list[Row]] = defaultdict(list)
    for row, name in zip(rows, variables.names(rows), strict=True):
        touch = f"{numbered('thread', row['touchers'])} at {row['first_touch']}"
        alike[f", first touched by {touch}," if row["touchers"] else ""].append(
            row | {"name": name}
        )
    for touch, group in list(alike.items())[:2]:
        group = group[:_NAMES_IN_A_REMARK]
        share = percent(sum(row["remote_dram"] for row in group), sum(row["dram"] for row in group))
        names = ", ".join(sorted(row["name"] for row in group))
        yield f"{share} of the memory reads of {names}{touch} are from another node."


def say_nothing_recorded(sheet: Sheet) -> None:
    if sheet.totals["dram"] is None:
        sheet.say("This profile has no page placement; run the program again.")
    elif sheet.description["nodes"] == 1:
        sheet.say(
            "Traffic is kept by page and by thread only on a machine with several nodes; "
            "`whymiss machine list` shows some."
        )
    else:
        sheet.say("No traffic to memory was recorded by page or by thread.")


def _matrix(sheet: Sheet) -> None:
    pairs = sheet.rows(
        "SELECT from_node, to_node, sum(reads + writes) AS lines FROM node_traffic "
        "WHERE machine = $1 GROUP BY ALL ORDER BY lines DESC, from_node, to_node"
    )
    lines = {(pair["from_node"], pair["to_node"]): pair["lines"] for pair in pairs}
    nodes = sorted({node for pair in lines for node in pair})
    if len(nodes) > _WIDEST_MATRIX:
        shown = [pair | {"of": len(pairs)} for pair in pairs[: sheet.top]]
        sheet.table(
            figures("cores on node", "memory on node", "lines read and written"),
            (
                [str(pair["from_node"]), str(pair["to_node"]), count(pair["lines"])]
                for pair in shown
            ),
            shown,
        )
    elif nodes:
        sheet.table(
            [Heading("lines read and written"), *figures(*(f"memory {node}" for node in nodes))],
            (
                [f"by node {start}", *(count(lines.get((start, end), 0)) for end in nodes)]
                for start in nodes
            ),
        )


def read_from_memory(sheet: Sheet) -> list[Row]:
    """Variables, the most remote first, with how they were placed."""
    rows = sheet.first_rows(
        f"""
        SELECT {VARIABLE}, sum(memtime) AS memtime, sum(remote_dram) AS remote_dram,
            sum(local_dram + remote_dram) AS dram
        FROM {with_variables("costs")} GROUP BY ALL HAVING dram > 0
        """,
        f"remote_dram DESC, dram DESC, {VARIABLE}",
    )
    return with_placement(sheet, rows)


def with_placement(sheet: Sheet, rows: list[Row]) -> list[Row]:
    touches = defaultdict(list)
    for touch in sheet.rows(
        f"""
        SELECT {VARIABLE}, function, file, line, list(DISTINCT coalesce(thread, 0)) AS threads,
            node, sum(bytes) AS bytes
        FROM {with_variables("first_touches")} WHERE list_contains($2::BIGINT[], variable_id)
        GROUP BY ALL ORDER BY bytes DESC, file, line, function, node
        """,
        [row["variable_id"] for row in rows],
    ):
        touches[variables.key(touch)].append(touch)
    return [row | _placement(touches[variables.key(row)]) for row in rows]


def _placement_cells(row: Row) -> list[str]:
    return [_homes(row["homes"]), spans(row["touchers"]), row["first_touch"]]


def _placement(touches: list[Row]) -> Row:
    homes: Counter[int] = Counter()
    for touch in touches:
        if touch["node"] is not None:
            homes[touch["node"]] += touch["bytes"]
    line, touchers = chief_touch((where(each), each["bytes"], each["threads"]) for each in touches)
    return {"homes": homes, "first_touch": line or UNKNOWN, "touchers": touchers}


def _homes(homes: Counter[int]) -> str:
    parts = [
        f"{node}: {percent(size, homes.total())}"
        for node, size in sorted(homes.most_common(_HOMES))
    ]
    return ", ".join(parts + ["..."] * (len(homes) > _HOMES)) or UNKNOWN
