"""Latencies: how often each occurs, overall and in each part of a variable."""

from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope

_ROWS = 30_000


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.sampler or not scope.totals["timed"]:
        return {}
    overall = f"""
        SELECT variable, coalesce(level, 'unknown level') AS level, low,
            sum(samples)::DOUBLE AS samples, sum(accesses) AS accesses
        FROM {scope.labelled("latencies")} GROUP BY ALL
    """
    by_address = f"""
        SELECT variable, unit, start::DOUBLE AS start, width::DOUBLE AS width, low,
            sum(samples)::DOUBLE AS samples, sum(samples)::DOUBLE AS timed,
            sum(cycles)::DOUBLE AS cycles, sum(memtime) AS memtime
        FROM {scope.labelled("address_latencies")} WHERE low IS NOT NULL GROUP BY ALL
    """
    return {
        "latencies": scope.top(overall, "samples DESC", _ROWS, "most sampled latencies"),
        "address_latencies": scope.top(by_address, "memtime DESC", _ROWS, "costliest parts"),
    }
