"""The machines of one profile, side by side."""

from collections.abc import Callable, Iterator

from whymiss.profile.reader import Profile, Row
from whymiss.report import breakdown, variables
from whymiss.report.terminal import Terminal
from whymiss.report.wide import in_parts
from whymiss.text import UNKNOWN, count, duration, percent, plural, short

_LEAST_SHARE = 0.001  # of some machine's memory time, for a variable to be shown unless all are
_TOTALS = {
    "accesses": "accesses",
    "L1 misses": "l1_misses",
    "LLC misses": "llc_misses",
    "TLB misses": "tlb_misses",
}
_TOTALS_IF_ANY = {
    "false sharing": "false_sharing_misses",
    "true sharing": "true_sharing_misses",
    "remote lines": "remote_dram",
}
COUNTS = _TOTALS | _TOTALS_IF_ANY  # by title

Rows = list[Row | None]  # one for each machine


def side_by_side(terminal: Terminal, profile: Profile, top: int | None) -> None:
    machines = profile.machines()
    totals = [breakdown.totals(profile, machine) for machine in machines]
    ranked = _variables(profile, machines, totals)
    shown = [rows for share, rows in ranked if not top or share >= _LEAST_SHARE][:top]
    names = list(variables.names([next(filter(None, rows)) for rows in shown]))

    def by_variable(cells: Callable[[Rows], list[str]]) -> list[list[str]]:
        return [[name, *cells(rows)] for name, rows in zip(names, shown, strict=True)]

    _table(terminal, "whole run", machines, list(total_lines(totals)))
    if shown:
        terminal.say()
        _table(terminal, "memory time", machines, by_variable(times))
        terminal.say()
        _table(terminal, "L1 / LLC miss", machines, by_variable(_miss_rates))
    if left_out := len(ranked) - len(shown):
        terminal.say(f"{plural(left_out, 'more row')}; --by machine --top 0 shows all.", "dim")
    if len(machines) == 1:
        terminal.say(
            "This profile has one machine; give --machine several times to compare.", "dim"
        )


def _variables(
    profile: Profile, machines: list[str], totals: list[Row]
) -> list[tuple[float, Rows]]:
    """Each with its greatest share of a machine's memory time, the greatest first."""
    rows: dict[tuple[object, ...], Rows] = {}
    shares: dict[tuple[object, ...], float] = {}
    for index, (machine, total) in enumerate(zip(machines, totals, strict=True)):
        for row in breakdown.breakdown(profile, machine, breakdown.BY_OBJECT, None):
            key = row["object"], row["variable_id"]
            rows.setdefault(key, [None] * len(machines))[index] = row
            shares[key] = max(shares.get(key, 0), (row["memtime"] or 0) / (total["memtime"] or 1))
    return sorted(((shares[key], rows[key]) for key in rows), key=lambda pair: -pair[0])


def total_lines(totals: list[Row]) -> Iterator[list[str]]:
    yield ["memory time", *times([*totals])]
    present = {
        title: name for title, name in _TOTALS_IF_ANY.items() if any(t[name] for t in totals)
    }
    for title, name in (_TOTALS | present).items():
        yield [title, *(count(total[name]) for total in totals)]


def times(rows: Rows) -> list[str]:
    """Each after the first is also given as a multiple of the first."""
    first, *rest = (row["memtime"] if row else None for row in rows)
    return [
        duration(first),
        *(duration(time) + (f" {time / first:5.2f}x" if time and first else "") for time in rest),
    ]


def _miss_rates(rows: Rows) -> list[str]:
    return [
        f"{percent(row['l1_misses'], row['accesses'])} / "
        f"{percent(row['llc_misses'], row['accesses']):>5}"
        if row
        else UNKNOWN
        for row in rows
    ]


def _table(terminal: Terminal, title: str, machines: list[str], lines: list[list[str]]) -> None:
    for headings, part in in_parts(terminal.width, title, list(map(short, machines)), lines):
        terminal.table(headings, part)
