"""The samples as they came."""

from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope

_ROWS = 20_000


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.sampler:
        return {}
    # Addresses are text, since those of the kernel have more digits than a double holds.
    samples = f"""
        SELECT time, process, thread, cpu, node, '0x' || lower(hex(ip)) AS ip,
            '0x' || lower(hex(address)) AS address, latency, kind, level, snoop, tlb, variable,
            function, line
        FROM {scope.labelled("samples")}
    """
    return {"events": scope.top(samples, "time", _ROWS, "earliest samples")}
