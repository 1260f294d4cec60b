"""The sampled accesses, which the histograms use too."""

from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope
from whymiss.text import count

_MOST_SAMPLES = 60_000


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.has_rows("samples"):
        return {}
    source = scope.labelled("samples")
    if scope.sampler:
        source = f"(FROM {source} WHERE address IS NOT NULL)"
    levels = scope.rows(f"SELECT count(*) AS rows FROM {source} GROUP BY level")
    if not levels:
        return {}
    counts = sorted(level["rows"] for level in levels)
    most = _most_of_a_level(counts, scope.room(_MOST_SAMPLES))
    table = scope.table(
        f"""
        SELECT variable, function, line, rank, process, thread, node, phase, time, address,
            block_offset, coalesce(level, 'unknown level') AS level, latency,
            COLUMNS('^l\\d+_set$'),
            coalesce(weight, 1) * greatest(count(*) OVER (PARTITION BY level) / $2, 1) AS weight
        FROM {source}
        QUALIFY row_number() OVER (PARTITION BY level ORDER BY hash(run, thread, time)) <= $2
        ORDER BY run, process, thread, time
        """,
        most,
    )
    if len(table) < sum(counts):
        table.folded = (
            f"Only {count(len(table))} of {count(sum(counts))} samples are in this page, "
            "chosen at random from each level and weighted to match."
        )
    return {"samples": table}


def _most_of_a_level(counts: list[int], room: int) -> int:
    """Levels with few samples keep them all, and the others share the rest. `counts` rise."""
    for index, rows in enumerate(counts):
        if rows > (share := room // (len(counts) - index)):
            return share
        room -= rows
    return counts[-1]
