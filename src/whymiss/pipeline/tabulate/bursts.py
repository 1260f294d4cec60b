"""The tables that say how far to trust a run that was estimated from bursts."""

import numpy as np

from whymiss.pipeline.outcome import Estimation
from whymiss.pipeline.tabulate.columns import attributes, taken
from whymiss.profile.schema import TABLES
from whymiss.profile.writer import Table

MOST_ROWS = 10_000  # of costs; the others vary too little to matter


def burst_tables(estimation: Estimation, costs: Table, hertz: float) -> dict[str, Table]:
    bursts, deviations = estimation.bursts, estimation.deviations
    spreads = np.abs(deviations).max(axis=0)
    rows = np.sort(np.argsort(-spreads)[: min(MOST_ROWS, np.count_nonzero(spreads) or 1)])
    repeated = np.tile(rows, len(deviations))

    return {
        "bursts": {
            **attributes(bursts, "burst", "ended", "staleness"),
            "simulated_memtime": [burst.cycles / hertz for burst in bursts],
            "memtime": [burst.estimated_cycles / hertz for burst in bursts],
        },
        "resamples": {
            **{name: taken(costs[name], repeated) for name in TABLES["resamples"] if name in costs},
            "resample": np.repeat(np.arange(len(deviations)), len(rows)),
            "deviation": deviations[:, rows].reshape(-1) / hertz,
        },
    }
