"""What the cache model made of the sampled addresses."""

from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope

_COUNTS = "samples", "l1_misses", "llc_misses", "tlb_misses", "llc_cold"
_ROWS = 10_000


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.has_rows("estimates"):
        return {}
    sums = ", ".join(f"sum({name})::DOUBLE AS {name}" for name in _COUNTS)
    estimates = f"SELECT variable, {sums} FROM {scope.labelled('estimates')} GROUP BY ALL"
    return {"estimates": scope.top(estimates, "samples DESC", _ROWS, "most sampled variables")}
