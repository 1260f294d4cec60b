"""Each thread's uses of the cache lines that threads take from each other, or would."""

from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope
from whymiss.report.sharing import CONDITIONS

_ROWS = 20_000
_COUNTS = "loads", "stores", "false_sharing_misses", "true_sharing_misses"


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.has_rows("sharing"):
        return {}
    if scope.sampler:
        uses = f"""
            SELECT process, cache_line, (address - cache_line)::BIGINT AS byte, variable, element,
                field, thread, node, function, line, verdict, is_writer::INTEGER AS is_writer,
                sum(samples)::DOUBLE AS samples, sum(memtime) AS memtime
            FROM {scope.labelled("sharing")} GROUP BY ALL
        """
        return {"contention": scope.top(uses, "memtime DESC", _ROWS, "costliest uses")}
    sums = ", ".join(f"sum({name})::DOUBLE AS {name}" for name in _COUNTS)
    conditions = " ".join(f"WHEN '{kind}' THEN '{words}'" for kind, words in CONDITIONS.items())
    uses = f"""
        SELECT rank, process, cache_line, CASE kind {conditions} END AS condition, variable,
            element, field, block_start::HUGEINT + block_offset - cache_line AS "offset", size,
            alignment, thread, node, function, line, {sums}
        FROM {scope.labelled("sharing")} GROUP BY ALL
    """
    # A line's uses stay together, also those that never missed.
    order = (
        "sum(false_sharing_misses + true_sharing_misses) OVER (PARTITION BY {line}) DESC, "
        "sum(stores) OVER (PARTITION BY {line}) DESC, {line}, thread, element, line"
    ).format(line="rank, process, cache_line, condition")
    return {"sharing": scope.top(uses, order, _ROWS, "uses of the most contended lines")}
