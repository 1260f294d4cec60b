"""The size and true name of each variable, and its memory traffic in each phase."""

from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope

_ROWS = 50_000


def tables(scope: Scope) -> dict[str, Table]:
    sizes = f"SELECT variable, rank, sum(peak_bytes) AS size FROM {scope.labelled('objects')}"
    traffic = f"""
        SELECT variable, rank, process, phase, node, sum(reads) AS reads, sum(writes) AS writes,
            coalesce(sum(reads + writes) FILTER (node != home), 0) AS remote
        FROM {scope.labelled("page_traffic")} GROUP BY ALL
    """
    relabelled = f"""
        SELECT DISTINCT variable, object FROM {scope.labelled("objects")}
        WHERE variable != object ORDER BY ALL
    """
    busiest = "busiest combinations of variable, phase and node"
    return {
        "relabelled": scope.table(relabelled),
        "variable_sizes": scope.table(f"{sizes} GROUP BY ALL ORDER BY ALL"),
        "variable_traffic": scope.top(traffic, "reads + writes DESC", _ROWS, busiest),
    }
