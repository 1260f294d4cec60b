"""The table of sampled accesses."""

import numpy as np

from whymiss.events.records import Kind
from whymiss.machine.description import MAX_LEVELS
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.tabulate.columns import attributes, charged_sites, distinct_numbers
from whymiss.pipeline.tabulate.labels import Labels
from whymiss.profile.schema import BEYOND_CACHES
from whymiss.profile.writer import Coded, Table
from whymiss.simulate.results import KINDS_COUNTED, Columns

_LEVELS = [*(f"L{level + 1}" for level in range(MAX_LEVELS)), *BEYOND_CACHES]


def samples_table(outcome: Outcome, labels: Labels) -> Table:
    machine, sites = outcome.machine, outcome.sites
    rows = _split_modifies(outcome.results.samples, machine.caches[0].store_latency)
    charged = charged_sites(rows)
    numbers, codes = distinct_numbers(charged)
    code = attributes([sites.addresses[site] for site in numbers], "address", "path")
    return {
        **{name: rows[name] for name in ("process", "thread", "cpu")},
        "time": rows["time"] / machine.hertz,
        "ip": Coded(code["address"], codes),
        **{name: rows[name] for name in ("address", "latency")},
        "level": Coded(_LEVELS, rows["level"]),
        **labels.objects(rows["object"]),
        "block_offset": np.ma.masked_less(rows["offset"], 0),
        "kind": Coded(
            ["load", "store"], np.isin(rows["kind"], KINDS_COUNTED["stores"]).astype(int)
        ),
        **{name: rows[name] for name in ("weight", "phase")},
        **labels.places(charged),
        "module": Coded(code["path"], codes),
        **{
            f"l{level}_set": rows["physical"] // cache.line % cache.sets
            for level, cache in enumerate(machine.caches, 1)
        },
    }


def _split_modifies(samples: Columns, store_latency: int) -> Columns:
    """As in `costs`, each is a load and a store. The store finds the line that the load fetched."""
    modifies = samples["kind"] == Kind.MODIFY
    rows = {name: np.repeat(column, 1 + modifies) for name, column in samples.items()}
    halves = np.flatnonzero(rows["kind"] == Kind.MODIFY)
    loads, stores = halves[0::2], halves[1::2]
    rows["kind"][loads], rows["kind"][stores] = Kind.LOAD, Kind.STORE
    rows["latency"][loads] -= store_latency
    rows["latency"][stores], rows["level"][stores] = store_latency, 0
    rows["time"][stores] += rows["latency"][loads]
    return rows
