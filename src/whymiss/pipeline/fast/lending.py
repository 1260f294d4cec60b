"""Gives a row that only glimpses saw the miss rates that bursts found in other threads."""

import numpy as np

from whymiss.pipeline.fast.books import count_names
from whymiss.pipeline.fast.weights import whole
from whymiss.pipeline.tabulate.columns import distinct_rows
from whymiss.simulate.results import KINDS_COUNTED, Column, Columns


def lend_rates(rows: Columns, warm: Column) -> Columns:
    """`warm` are each row's accesses in bursts. A glimpse finds the caches out of date."""
    groups = distinct_rows([rows[name] for name in ("site", "caller", "object")])[1]
    accesses, lends = rows["loads"] + rows["stores"], warm > 0
    lent = np.bincount(groups, accesses * lends)[groups]
    borrows = ~lends & (lent > 0)
    shares = accesses[borrows] / lent[borrows]
    costs = {name: rows[name].copy() for name in count_names(rows) if name not in KINDS_COUNTED}
    for column in costs.values():
        column[borrows] = whole(np.bincount(groups, column * lends)[groups[borrows]] * shares)
    return rows | costs
