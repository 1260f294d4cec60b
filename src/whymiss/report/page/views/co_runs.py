"""Programs that were replayed together."""

from whymiss.report.co_runs import CURVES, PARTITIONS, PROGRAMS, TOTALS
from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope


def tables(scope: Scope) -> dict[str, Table]:
    queries = {"co_runs": PROGRAMS, "partitions": PARTITIONS, "colour_curves": CURVES}
    found = {name: scope.table(sql) for name, sql in queries.items() if scope.has_rows(name)}
    return found | {"co_run_totals": scope.table(TOTALS)} if found else {}
