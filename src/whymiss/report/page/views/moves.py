"""The moves that a policy made in a replay."""

from whymiss.report.balancing import summary
from whymiss.report.moves import what, whither
from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope

_ROWS = 5_000


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.has_rows("balancing"):
        return {}
    moves = scope.rows(
        """
        SELECT *, count(*) OVER () AS of FROM moves WHERE machine = $1
        ORDER BY run, time, process, thread, low LIMIT $2
        """,
        _ROWS,
    )
    shown = [
        {name: move[name] for name in ("time", "kind", "process", "bytes", "reason")}
        | {"what": what(move), "whither": whither(move)}
        for move in moves
    ]
    whole = {"summary": summary(scope), "count": moves[0]["of"] if moves else 0}
    return {"balancing": Table.of_rows([whole])} | (
        {"moves": Table.of_rows(shown)} if shown else {}
    )
