"""Samples by CPU, thread, level and memory node, and how fast each CPU and thread is."""

from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope

_ROWS = 100_000


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.sampler:
        return {}
    sums = ", ".join(f"sum({n})::DOUBLE AS {n}" for n in ("memtime", "samples", "cycles", "timed"))
    groups = f"""
        SELECT variable, function, line, process, thread, cpu, core, node, home,
            remote::INTEGER AS remote, level, {sums}
        FROM {scope.labelled("sample_groups")} WHERE kind IS NOT NULL GROUP BY ALL
    """
    paces = "SELECT unit, id, slowdown, is_slow::INTEGER AS is_slow FROM paces WHERE machine = $1"
    names = "SELECT thread, name FROM threads WHERE machine = $1"
    return {
        "sample_groups": scope.top(groups, "memtime DESC", _ROWS, "costliest groups of samples"),
        "paces": scope.table(paces),
        "thread_names": scope.table(names),
    }
