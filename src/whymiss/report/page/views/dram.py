"""Each variable's and thread's requests to the DRAM, and each bank's."""

from whymiss.profile.views import DRAM_SUMS
from whymiss.report.dram import memory, remarks
from whymiss.report.page.packing import Table
from whymiss.report.page.scope import Scope

_ROWS = 30_000
_OWNER = "variable, rank, process, thread, node"


def tables(scope: Scope) -> dict[str, Table]:
    if not scope.has_rows("dram"):
        return {}
    requests = f"""
        SELECT {_OWNER}, COLUMNS(* EXCLUDE ({_OWNER}))::DOUBLE
        FROM (SELECT {_OWNER}, {DRAM_SUMS} FROM {scope.labelled("dram")} GROUP BY ALL)
    """
    timeline = f"""
        SELECT {_OWNER}, cause, started, ended, sum(bytes)::DOUBLE AS bytes
        FROM {scope.labelled("dram_timeline")} GROUP BY ALL
    """
    rivals = f"""
        SELECT {_OWNER}, rival_object AS rival, who, sum(reopened)::DOUBLE AS reopened
        FROM {scope.labelled("dram_rivals")} GROUP BY ALL
    """
    banks = """
        SELECT node, channel, dram_rank, bank, sum(requests)::DOUBLE AS requests,
            sum(row_conflicts)::DOUBLE AS row_conflicts
        FROM dram_banks WHERE machine = $1 GROUP BY ALL
    """
    pages = """
        SELECT mpi_rank AS rank, process, pid, printf('0x%x', address) AS page,
            printf('0x%x', physical) AS frame, reads::DOUBLE AS reads, writes::DOUBLE AS writes
        FROM bus_pages WHERE machine = $1
    """
    return {
        "bus_pages": scope.top(pages, "reads + writes DESC, pid, page", _ROWS, "busiest pages"),
        "dram": scope.top(requests, "requests DESC", _ROWS, "busiest variables of threads"),
        "dram_timeline": scope.top(timeline, "bytes DESC", 4 * _ROWS, "busiest stretches"),
        "dram_rivals": scope.top(rivals, "reopened DESC", _ROWS, "commonest rivalries"),
        "dram_banks": scope.top(banks, "node, channel, dram_rank, bank", _ROWS, "first banks"),
        "dram_about": Table.of_rows([{"text": text} for text in (memory(scope), *remarks(scope))]),
    }
