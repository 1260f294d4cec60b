"""The parts of a variable: each thread's range, and the pages with most remote traffic."""

from collections import defaultdict
from collections.abc import Iterator

from whymiss.machine.units import format_size
from whymiss.profile.reader import Row
from whymiss.report import numa, variables
from whymiss.report.sheet import Sheet
from whymiss.report.terminal import Heading, figures
from whymiss.report.variables import VARIABLE, with_variables
from whymiss.text import UNKNOWN, count, number, percent, spans, where

_THREADS = 16  # shown for a variable, unless all are
_STRIP = 32

# Threads have other parts in other phases. This takes the longest phase that several share.
_RANGES = f"""
    SELECT {VARIABLE}, run, mpi_rank, process, phase, thread, node,
        low - start AS low, high - start AS high, stop - start AS extent
    FROM (
        SELECT *, min(low) OVER object AS start, max(high) OVER object AS stop,
            count(*) OVER (PARTITION BY run, process, object_id, phase) > 1 AS is_shared
        FROM {with_variables("ranges")} WHERE list_contains($2::BIGINT[], variable_id)
        WINDOW object AS (PARTITION BY run, process, object_id)
    )
    LEFT JOIN (SELECT run, process, phase, seconds FROM phases) USING (run, process, phase)
    LEFT JOIN (SELECT run, process, thread, node FROM threads) USING (run, process, thread)
    QUALIFY rank() OVER (
        PARTITION BY run, process, object_id ORDER BY is_shared DESC, seconds DESC, phase
    ) = 1
    ORDER BY run, process, object_id, thread
"""

_PAGE = "run, process, address"
_ORDER = f"remote DESC, reads + writes DESC, {_PAGE}"
_PAGES = f"""
    WITH busiest AS MATERIALIZED (
        SELECT *, count(*) OVER () AS of FROM (
            SELECT {_PAGE}, max(size) AS size, sum(reads) AS reads, sum(writes) AS writes,
                coalesce(sum(reads + writes) FILTER (node != home), 0) AS remote
            FROM page_traffic WHERE machine = $1 GROUP BY ALL
        )
        ORDER BY {_ORDER} LIMIT $2
    ),
    users AS (
        SELECT {_PAGE}, machine, mpi_rank, list(DISTINCT node) AS nodes,
            list(DISTINCT home) AS homes, first(object ORDER BY reads DESC, object_id) AS object,
            first(object_id ORDER BY reads DESC, object_id) AS object_id
        FROM page_traffic SEMI JOIN busiest USING ({_PAGE}) GROUP BY ALL
    ),
    -- A table that has given up detail has sections of several sizes. A page's largest holds.
    own AS (
        SELECT page.run, page.process, page.address, phase, node, part.address AS start,
            max(part.size) OVER (PARTITION BY page.run, page.process, page.address) AS section_size
        FROM sections AS part ASOF JOIN busiest AS page USING ({_PAGE})
        WHERE part.address < page.address + page.size
    ),
    parts AS (
        SELECT {_PAGE}, section_size, start // section_size AS section, phase,
            count(DISTINCT node) AS nodes
        FROM own GROUP BY ALL
    )
    SELECT * FROM busiest JOIN {with_variables("users")} USING ({_PAGE})
    LEFT JOIN (SELECT {_PAGE}, first_thread, function, file, line FROM pages) USING ({_PAGE})
    LEFT JOIN (
        SELECT {_PAGE}, section_size, count(DISTINCT section) AS sections,
            count(DISTINCT section) FILTER (nodes > 1) AS shared
        FROM parts GROUP BY ALL
    ) USING ({_PAGE})
    ORDER BY {_ORDER}
"""


def by_range(sheet: Sheet) -> None:
    """Offsets count from the lowest address that any thread reached in the object."""
    rows = numa.read_from_memory(sheet)
    by_variable = defaultdict(list)
    for each in sheet.rows(_RANGES, [row["variable_id"] for row in rows]):
        by_variable[variables.key(each)].append(each)
    if not by_variable:
        numa.say_nothing_recorded(sheet)
        return
    headings = [Heading("variable"), *sheet.owner_headings]
    headings += [*figures("phase", "thread", "node", "from", "to"), Heading("part")]

    def lines() -> Iterator[list[str]]:
        for row, name in zip(rows, variables.names(rows), strict=True):
            every = by_variable[variables.key(row)]
            shown = every[: _THREADS if sheet.top else None]
            for index, each in enumerate(shown):
                cells = (number(each[key]) for key in ("phase", "thread", "node", "low", "high"))
                yield ["" if index else name, *sheet.owner(each), *cells, _strip(sheet, each)]
            if len(shown) < len(every):
                yield [f"  and {len(every) - len(shown)} more", *[""] * (len(headings) - 1)]

    sheet.table(headings, lines(), rows, spare=("from", "to"))


def by_page(sheet: Sheet) -> None:
    pages = sheet.rows(_PAGES, sheet.top)
    if not pages:
        numa.say_nothing_recorded(sheet)
        return
    sheet.table(
        [
            *sheet.owner_headings,
            Heading("page"),
            Heading("variable"),
            *figures("size", "home", "used by", "reads", "writes", "remote", "sections", "shared"),
            *figures("first thread"),
            Heading("at"),
        ],
        (
            [
                *sheet.owner(page),
                f"{page['address']:#x}",
                name,
                format_size(page["size"]),
                spans(page["homes"]),
                spans(page["nodes"]),
                count(page["reads"]),
                count(page["writes"]),
                percent(page["remote"], page["reads"] + page["writes"]),
                _sections(page),
                count(page["shared"]),
                number(page["first_thread"]),
                where(page),
            ]
            for page, name in zip(pages, variables.names(pages), strict=True)
        ),
        pages,
        spare=("first thread", "at", "writes", "size", "reads"),
    )


def _sections(page: Row) -> str:
    if page["sections"] is None:
        return UNKNOWN
    return f"{page['sections']} x {format_size(page['section_size'])}"


def _strip(sheet: Sheet, range_: Row) -> str:
    """A picture of the variable, with the thread's part filled in."""
    first, end = (round(_STRIP * range_[key] / range_["extent"]) for key in ("low", "high"))
    first = min(first, _STRIP - 1)
    last = max(first, end - 1)
    used, unused = "█·" if sheet.terminal.has_unicode else "#."
    return "".join(used if first <= cell <= last else unused for cell in range(_STRIP))
