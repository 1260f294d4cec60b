"""Each node's traffic to each page, and who touched the page first.

When there is too much, the pages that stand out stay as they are, and the others are joined into
aligned ranges. The sums of each variable, node and home remain exact.
"""

import math

from whymiss.machine.description import HUGE_PAGE
from whymiss.machine.units import format_size
from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope
from whymiss.text import count

_ROWS = 160_000
_KEPT = 1 / 4  # of the rows, for pages that stand out
_WIDEST_RANGE = 1 << 47
_PAGE = "run, process, address"
_SMALL_PAGE = "(SELECT min(size) FROM pages WHERE machine = $1)"
_SERIES = "machine, run, mpi_rank, process, object_id, node, home"
_SUMS = "any_value(object) AS object, sum(reads)::BIGINT AS reads, sum(writes)::BIGINT AS writes"
_JOINED_ALREADY = "The run joined neighbouring pages of its largest variables."


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.has_rows("page_traffic"):
        return {}
    rows, room = scope.count("FROM page_traffic WHERE machine = $1"), scope.room(_ROWS)
    notes = [_JOINED_ALREADY] * _is_joined(scope)
    if rows <= room:
        traffic, touches = _traffic(scope, "page_traffic"), _touches(scope)
    else:
        notes.append(_fold(scope, rows, room))
        traffic = _traffic(scope, "folded_traffic", "is_range")
        touches = _touches(scope, f"SEMI JOIN outstanding USING ({_PAGE})")
    traffic.folded = " ".join(notes) or None
    return {"page_traffic": traffic, "first_touch": touches}


def _is_joined(scope: Scope) -> bool:
    """Whether the simulator had to fold the table, which gives it sizes that no page has."""
    return bool(
        scope.rows(
            "SELECT DISTINCT size FROM page_traffic WHERE machine = $1 "
            f"AND size > {_SMALL_PAGE} AND size != {HUGE_PAGE}"
        )
    )


def _traffic(scope: Scope, view: str, is_range: str = "false") -> Table:
    """views/_pages.js needs a page's rows to be neighbours. A range has several `pages`."""
    return scope.table(
        "SELECT rank, process, address, size, variable, home, node, phase, reads, writes, "
        f"if(size = {HUGE_PAGE} AND NOT {is_range}, 1, size // {_SMALL_PAGE}) AS pages "
        f"FROM {scope.labelled(view)} ORDER BY ALL"
    )


def _touches(scope: Scope, only: str = "") -> Table:
    return scope.table(
        "SELECT rank, process, address, size, first_thread, function, line "
        f"FROM {scope.labelled('pages')} {only} ORDER BY ALL"
    )


def _fold(scope: Scope, rows: int, room: int) -> str:
    """Makes the table `folded_traffic`, and says what it has given up."""
    kept_pages, kept_rows = _find_outstanding(scope, int(room * _KEPT))
    room -= kept_rows
    [rest] = scope.rows(
        f"SELECT min(size) AS size, approx_count_distinct(hash({_SERIES}, phase)) AS series "
        "FROM page_traffic WHERE machine = $1"
    )
    has_phases = rest["series"] <= room * 3 // 4
    size, source = rest["size"], f"page_traffic ANTI JOIN outstanding USING ({_PAGE})"
    while rows > room and size < _WIDEST_RANGE:
        size = min(size << math.ceil(math.log2(rows / room)), _WIDEST_RANGE)
        scope.rows(
            f"""
            CREATE OR REPLACE TEMPORARY TABLE ranges_of_pages AS
            SELECT {_SERIES}, {"phase" if has_phases else -1} AS phase,
                address - address % {size} AS address, greatest(size, {size}) AS size, {_SUMS}
            FROM {source} WHERE machine = $1 GROUP BY ALL
            """
        )
        source = "ranges_of_pages"
        rows = scope.count("FROM ranges_of_pages WHERE machine = $1")
    scope.rows(
        f"""
        CREATE OR REPLACE TEMPORARY TABLE folded_traffic AS
        SELECT *, false AS is_range
        FROM page_traffic SEMI JOIN outstanding USING ({_PAGE}) WHERE machine = $1
        UNION ALL BY NAME (
            SELECT *, true AS is_range FROM ranges_of_pages
            ORDER BY reads + writes DESC, {_PAGE} LIMIT {room}
        )
        """
    )
    return (
        f"The {count(kept_pages)} pages with the most traffic, in all or remote, are kept apart. "
        f"The others are joined in ranges of {format_size(size)}"
        f"{'' if has_phases else ', which are not divided by phase'}. "
        + ("Sums are exact." if rows <= room else "The ranges with the least traffic are left out.")
    )


def _find_outstanding(scope: Scope, room: int) -> tuple[int, int]:
    """Makes the table `outstanding`. Returns how many pages it has, and how many rows they do."""

    def first_by(measure: str) -> str:
        order = f"ORDER BY {measure} DESC, {_PAGE}"
        return f"""(
            SELECT {_PAGE}, rows FROM (FROM totals {order} LIMIT {room // 2})
            QUALIFY sum(rows) OVER ({order}) <= {room // 2}
        )"""

    scope.rows(
        f"""
        CREATE OR REPLACE TEMPORARY TABLE outstanding AS
        WITH totals AS MATERIALIZED (
            SELECT {_PAGE}, count(*) AS rows, sum((reads + writes)::DOUBLE) AS lines,
                sum(if(node = home, 0, reads + writes)::DOUBLE) AS remote
            FROM page_traffic WHERE machine = $1 GROUP BY ALL
        )
        {first_by("lines")} UNION {first_by("remote")}
        """
    )
    [found] = scope.profile.rows("SELECT count(*) AS pages, sum(rows) AS rows FROM outstanding")
    return found["pages"], found["rows"] or 0
