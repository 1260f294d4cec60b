"""The table `costs`, which many views divide in their own ways.

A cell is one thread's cost for one field at one line. If there are too many, the cheaper ones are
added up over threads, and if that is not enough, over lines too.
"""

import re

from whymiss.report.page.packing import Table
from whymiss.report.page.sampled import SAMPLED_SUMS
from whymiss.report.page.scope import Scope
from whymiss.text import percent

_ROWS = 150_000
_RESAMPLED_ROWS = 48_000
_WHAT = ("variable", "field")
_WHERE = ("function", "line")
_WHO = ("rank", "process", "thread", "node")
_MEASURE = re.compile(
    r"memtime|loads|stores|\w+_dram|(l\d+|llc|tlb|\w+_sharing)_misses"
    r"|(l1|llc)_(cold|capacity|conflict|coherence)"
)


def resamples_table(scope: Scope) -> Table:
    """What the page works out error bars from, for whatever is selected."""
    keys = ", ".join((*_WHAT, *_WHERE, *_WHO))
    cells = f"""
        SELECT {keys}, resample, sum(deviation) AS deviation
        FROM {scope.labelled("resamples")} GROUP BY ALL
    """
    order = f"max(abs(deviation)) OVER (PARTITION BY {keys}) DESC, {keys}, resample"
    return scope.table(f"FROM ({cells}) ORDER BY {order} LIMIT {scope.room(_RESAMPLED_ROWS)}")


def costs_table(scope: Scope, view: str = "costs") -> Table:
    keys = ", ".join((*_WHAT, *_WHERE, *_WHO))
    rows, room, losses = scope.labelled(view), scope.room(_ROWS), []
    for name, lost, words in (
        ("cells_by_thread", _WHO, "thread, node or rank"),
        ("cells_by_line", _WHO + _WHERE, "function or line"),
    ):
        # Grouping by a hash is several times quicker, and a collision only spares a cheap cell.
        cell = f"hash({keys})"
        cells = f"SELECT {cell} AS id, sum(memtime) AS memtime FROM {rows} GROUP BY id"
        scope.rows(f"CREATE OR REPLACE TEMPORARY TABLE {name} AS {cells}")
        [size] = scope.profile.rows(f"SELECT count(*) AS cells, sum(memtime) AS time FROM {name}")
        if size["cells"] <= room:
            break
        kept = f"(FROM {name} ORDER BY memtime DESC, id LIMIT {room // 2})"
        blanked = ", ".join(f"CASE WHEN id IS NOT NULL THEN {key} END AS {key}" for key in lost)
        rows = f"""(
            SELECT * EXCLUDE (id) REPLACE ({blanked})
            FROM {rows} LEFT JOIN (SELECT id FROM {kept}) ON id = {cell}
        )"""
        [part] = scope.profile.rows(f"SELECT coalesce(sum(memtime), 0) AS memtime FROM {kept}")
        total = size["time"] or 0
        share = percent(max(total - part["memtime"], 0), total)
        losses.append(f"Small costs that make up {share} of memory time have lost their {words}")
    measures = filter(_MEASURE.fullmatch, scope.profile.arrays(f"FROM {view} LIMIT 0"))
    sums = ", ".join(f"sum({name})::DOUBLE AS {name}" for name in measures)
    if scope.sampler:
        sums += f", {SAMPLED_SUMS}"
    table = scope.table(f"SELECT {keys}, {sums} FROM {rows} GROUP BY ALL ORDER BY {keys}")
    if losses:
        lacking = "".join(f"{loss}, so choosing one leaves them out. " for loss in losses)
        table.folded = f"{lacking}Each variable's totals are exact."
    return table
