"""The costs of sampled instructions."""

from whymiss.report.page.packing import Table
from whymiss.report.page.sampled import SAMPLED_SUMS
from whymiss.report.page.scope import Scope

_ROWS = 30_000


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.sampler:
        return {}
    costs = f"""
        SELECT parse_filename(module) || '+0x' || lower(hex(address)) AS instruction, function,
            line, variable, process, thread, node, sum(memtime) AS memtime, {SAMPLED_SUMS}
        FROM {scope.labelled("costs")} GROUP BY ALL
    """
    return {"instructions": scope.top(costs, "memtime DESC", _ROWS, "costliest instructions")}
