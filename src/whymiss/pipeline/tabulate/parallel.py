"""The tables of a parallel program: shared lines, page placement, threads and their waits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.tabulate.columns import alignments, attributes, integers
from whymiss.pipeline.tabulate.labels import Labels
from whymiss.profile.schema import LOCK_KINDS, SHARING_KINDS
from whymiss.profile.writer import Coded, Column, Table


def sharing_table(outcome: Outcome, labels: Labels) -> Table:
    rows = outcome.results.sharing
    sizes = outcome.sites.table["size"][rows["site"]]
    starts = rows["block_start"].astype(np.uint64)
    counts = "loads", "stores", "false_sharing_misses", "true_sharing_misses"
    return {
        **{name: rows[name] for name in ("process", "thread", *counts)},
        "cache_line": rows["address"],
        "kind": Coded(SHARING_KINDS, rows["kind"]),
        **labels.places(rows["site"]),
        **labels.members(rows["object"], rows["offset"], sizes),
        "size": sizes,
        "block_start": np.ma.MaskedArray(starts, starts == 0),
        "alignment": np.ma.MaskedArray(alignments(starts), starts == 0),
    }


def placement_tables(outcome: Outcome, labels: Labels) -> dict[str, Table]:
    placement = outcome.results.placement

    def named(rows: Mapping[str, NDArray[Any]], site: str = "site") -> Table:
        columns: dict[str, Column] = {name: rows[name] for name in rows if name != site}
        if "object" in rows:
            columns |= labels.objects(rows["object"])
        if site in rows:
            columns |= labels.places(rows[site])
        return columns

    return {
        "node_traffic": placement.node_traffic,
        "pages": named(placement.pages, "first_site"),
        "page_traffic": named(placement.page_traffic),
        "sections": named(placement.sections),
        "ranges": named(placement.ranges),
        "first_touches": named(placement.first_touches),
    }


def thread_tables(outcome: Outcome, labels: Labels) -> dict[str, Table]:
    threads, phases, waits = outcome.threads, outcome.phases, outcome.waits

    def seconds(items: Sequence[object], name: str) -> Column:
        return integers(items, name) / outcome.machine.hertz

    objects, offsets = integers(waits, "object"), integers(waits, "offset")
    members = labels.members(objects, offsets, np.ones_like(objects))
    unheld = np.array([each.kind not in LOCK_KINDS for each in waits], bool)
    return {
        "threads": {
            **attributes(threads, "process", "thread", "cpu", "node", "slowdown"),
            "core": [outcome.machine.core_of(thread.cpu) for thread in threads],
            "started": seconds(threads, "start"),
            "ended": seconds(threads, "end"),
            "waited": seconds(threads, "waited"),
            "computed": seconds(threads, "computed"),
        },
        "phases": {
            **attributes(phases, "process", "phase", "after", "label", "count"),
            **labels.places(integers(phases, "site")),
            "seconds": seconds(phases, "cycles"),
        },
        "waits": {
            **attributes(waits, "process", "thread", "kind", "count", "contended"),
            **{name: _null_where(objects == 0, column) for name, column in members.items()},
            **labels.places(integers(waits, "site")),
            **{name: seconds(waits, name) for name in ("wait", "peak_wait")},
            **{name: _null_where(unheld, seconds(waits, name)) for name in ("hold", "peak_hold")},
        },
    }


def _null_where(is_null: NDArray[np.bool_], column: Column) -> Column:
    if isinstance(column, Coded):
        return Coded([*column.values, None], np.where(is_null, len(column.values), column.codes))
    return np.ma.MaskedArray(column, is_null)
