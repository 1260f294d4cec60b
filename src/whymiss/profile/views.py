"""Views that are worked out from a profile's tables."""

from whymiss.profile.error_bars import ERROR_VIEWS
from whymiss.profile.sample_views import SAMPLE_VIEWS
from whymiss.profile.schema import BARRIER_KINDS

_PROCESS = "machine, run, mpi_rank, process"
_OBJECT = "object, object_id, field"


def _sorted(column: str, condition: str = "true") -> str:
    values = f"list(DISTINCT {column}) FILTER ({column} IS NOT NULL AND {condition})"
    return f"coalesce(list_sort({values}), [])"


def _sums(*columns: str) -> str:
    return ", ".join(f"sum({column})::BIGINT AS {column}" for column in columns)


def _requests(name: str, *causes: str) -> str:
    listed = ", ".join(f"'{cause}'" for cause in causes)
    return f"coalesce(sum(requests) FILTER (cause IN ({listed})), 0)::BIGINT AS {name}"


# Over rows of `dram`. The CPU's own data, its page walks and I/O are told apart.
DRAM_SUMS = f"""
    {_sums("requests")}, {_requests("reads", "demand", "prefetch")},
    {_requests("writes", "write-back", "non-temporal")}, {_requests("walk_reads", "walk")},
    {_requests("io_reads", "I/O read")}, {_requests("io_writes", "I/O write")},
    {_sums("row_hits", "row_misses", "row_conflicts", "thread_conflicts", "process_conflicts")},
    {_sums("reopened")}, sum(stall) AS stall, sum(energy) AS energy
"""

VIEWS = {
    **SAMPLE_VIEWS,
    **ERROR_VIEWS,
    "dram_by_object": f"SELECT machine, run, mpi_rank, object, {DRAM_SUMS} FROM dram GROUP BY ALL",
    "dram_by_thread": f"SELECT {_PROCESS}, thread, {DRAM_SUMS} FROM dram GROUP BY ALL",
    "contended_lines": f"""
        SELECT {_PROCESS}, cache_line, kind, {_sorted("object")} AS objects,
            {_sorted("field")} AS fields, {_sorted("thread", "stores > 0")} AS writers,
            {_sorted("thread", "loads > 0")} AS readers, min(alignment) AS alignment,
            {_sums("loads", "stores", "false_sharing_misses", "true_sharing_misses")}
        FROM sharing GROUP BY ALL
    """,
    "co_run_totals": f"""
        SELECT machine, arrangement, count(*) AS programs,
            sum(1 / slowdown) FILTER (arrangement != 'alone') AS throughput,
            max(slowdown) AS worst_slowdown, sum(energy) AS energy,
            {_sums("llc_misses", "row_conflicts", "thread_conflicts", "process_conflicts")}
        FROM co_runs GROUP BY ALL
    """,
    "node_matrix": f"""
        SELECT machine, run, mpi_rank, from_node, to_node, {_sums("reads", "writes")}
        FROM node_traffic GROUP BY ALL
    """,
    "locks": f"""
        SELECT {_PROCESS}, kind, {_OBJECT}, function, file, line,
            count(DISTINCT thread) AS threads, sum(count)::BIGINT AS acquisitions,
            {_sums("contended")}, sum(wait) AS wait, sum(wait) / nullif(sum(count), 0) AS mean_wait,
            max(peak_wait) AS peak_wait, sum(hold) AS hold,
            sum(hold) / nullif(sum(count), 0) AS mean_hold, max(peak_hold) AS peak_hold
        FROM waits WHERE kind NOT IN {BARRIER_KINDS} GROUP BY ALL
    """,
    "barriers": f"""
        SELECT {_PROCESS}, kind, {_OBJECT}, function, file, line, count(*) AS threads,
            sum(count)::BIGINT AS arrivals, sum(wait) AS wait,
            sum(wait) / nullif(sum(count), 0) AS mean_wait, max(peak_wait) AS peak_wait,
            sum(wait) / nullif(sum(ended - started), 0) AS imbalance,
            first(thread ORDER BY wait, thread) AS slowest_thread
        FROM (
            SELECT {_PROCESS}, thread, kind, {_OBJECT}, function, file, line,
                sum(count) AS count, sum(wait) AS wait, max(peak_wait) AS peak_wait
            FROM waits WHERE kind IN {BARRIER_KINDS} GROUP BY ALL
        )
        LEFT JOIN (SELECT run, process, thread, started, ended FROM threads)
            USING (run, process, thread)
        GROUP BY ALL
    """,
}
