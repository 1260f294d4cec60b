"""What the analysis of one page needs: its sections, and where variables' elements lie."""

from whymiss.machine.description import HUGE_PAGE
from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope
from whymiss.text import count

_ROWS = 120_000
_EXTENTS = 50_000
_SECTIONS_IN_A_PAGE = 64  # if there is no room for all
_PAGE = "run, process, page"


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.has_rows("page_traffic"):
        return {}
    # Of several blocks, only the first has its address in the profile, and none its own size.
    extents = f"""
        SELECT rank, variable, storage, address, peak_bytes AS size, element_size, element_type
        FROM {scope.labelled("objects")} WHERE blocks = 1 AND address IS NOT NULL
    """
    return {
        "sections": _sections(scope),
        "extents": scope.top(extents, "size DESC, rank, address", _EXTENTS, "largest variables"),
    }


def _sections(scope: Scope) -> Table:
    room = scope.room(_ROWS)
    if scope.count("FROM sections WHERE machine = $1") <= room:
        return scope.table(_added_up(scope.labelled("sections")))
    [smallest] = scope.rows("SELECT min(size) AS size FROM pages WHERE machine = $1")
    scope.rows(
        f"""
        CREATE OR REPLACE TEMPORARY TABLE paged_sections AS
        SELECT run, mpi_rank AS rank, process, address - address % page_size AS page, phase, node,
            greatest(size, page_size // {_SECTIONS_IN_A_PAGE}) AS width,
            address - address % width::UBIGINT AS start,
            sum(reads)::BIGINT AS reads, sum(writes)::BIGINT AS writes
        FROM (
            SELECT *, coalesce(huge_size, {smallest["size"]})::UBIGINT AS page_size
            FROM (SELECT *, address - address % {HUGE_PAGE} AS huge FROM sections)
            LEFT JOIN (
                SELECT run, process, address AS huge, size AS huge_size FROM pages
                WHERE size = {HUGE_PAGE}
            ) USING (run, process, huge)
            WHERE machine = $1
        )
        GROUP BY ALL
        """
    )
    busiest = f"""
        SELECT {_PAGE} FROM paged_sections GROUP BY {_PAGE}
        QUALIFY sum(count(*)) OVER (ORDER BY sum(reads + writes) DESC, {_PAGE}) <= {room}
    """
    kept = f"""(
        SELECT *, start AS address, width AS size
        FROM paged_sections SEMI JOIN ({busiest}) USING ({_PAGE})
    )"""
    [pages] = scope.profile.rows(f"SELECT count(*) AS kept FROM ({busiest})")
    return Table(
        scope.profile.arrays(_added_up(kept)),
        f"Sections are kept for the {count(pages['kept'])} busiest pages that several nodes use, "
        f"and at most {_SECTIONS_IN_A_PAGE} to a page.",
    )


def _added_up(sections: str) -> str:
    return f"""
        SELECT rank, process, address, size, node, phase,
            sum(reads)::DOUBLE AS reads, sum(writes)::DOUBLE AS writes
        FROM {sections} GROUP BY ALL ORDER BY ALL
    """
