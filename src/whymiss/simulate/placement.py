"""Where pages were placed and which nodes used them, as tables. docs/numa.md explains them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whymiss.simulate.results import Column, Columns

OTHER_PHASES = -1  # the phase of what was folded past a limit

PageBatch = tuple[int, Column, NDArray[Any]]  # a process, addresses and paging.PAGE_DTYPE


@dataclass(frozen=True)
class Limits:
    page_traffic: int = 2_500_000  # rows, past which neighbouring pages are folded
    sections: int = 500_000
    rows: int = 250_000  # of the other tables, past which phases are folded


LIMITS = Limits()


@dataclass(frozen=True)
class Placement:
    """Reads and writes are lines. A row of `page_traffic` or `sections` covers `size` bytes from
    its address: one page or section, or several once the table has been folded. Both carry their
    own `home` and `object`, since `pages` has only the last page that lay at each address.
    """

    node_traffic: Columns  # process, phase, from_node (the core's), to_node (home), reads, writes
    pages: Columns  # process, address, size, home, object, first_thread, first_site, phase
    page_traffic: Columns  # process, phase, object, node, home, address, size, reads, writes
    sections: Columns  # the same, for pages that several nodes use
    ranges: Columns  # process, phase, thread, object, low, high (one past the last line read)
    first_touches: Columns  # process, phase, object, thread, site, node (home), pages, bytes


def node_traffic(bins: Column) -> Columns:
    when, node, home, reads, writes = bins
    return _when(when) | {"from_node": node, "to_node": home, "reads": reads, "writes": writes}


def pages(batches: list[PageBatch]) -> Columns:
    def column(parts: list[NDArray[Any]]) -> Column:
        return np.concatenate([np.empty(0, np.int64), *parts], dtype=np.int64)

    names = "shift", "phase", "home", "object", "first_thread", "first_site"
    fields = {name: column([batch[name] for _, _, batch in batches]) for name in names}
    return {
        "process": column([np.full(len(batch), process) for process, _, batch in batches]),
        "address": column([addresses for _, addresses, _ in batches]),
        "size": 1 << fields.pop("shift"),
        "phase": _phase(fields.pop("phase")),
        **fields,
    }


def by_address(bins: Column) -> Columns:
    order = np.argsort(bins[2], kind="stable")
    for row in bins:
        row[:] = row[order]
    when, who, where, reads, writes = bins
    return _when(when) | {
        "object": who >> 32,
        "node": who >> 19 & 0x1FFF,
        "home": who >> 6 & 0x1FFF,
        "address": where & ~63,
        "size": 1 << (where & 63),
        "reads": reads.copy(),  # so that the rest can be freed
        "writes": writes.copy(),
    }


def ranges(bins: Column) -> Columns:
    when, who, _, low, high = bins
    return _when(when) | _pair(who, "thread", "object") | {"low": ~low, "high": high}


def first_touches(bins: Column) -> Columns:
    when, who, where, count, size = bins
    keys = _when(when) | _pair(who, "object", "thread") | _pair(where, "site", "node")
    return keys | {"pages": count, "bytes": size}


def _pair(words: Column, high: str, low: str) -> Columns:
    return {high: words >> 32, low: words & 0xFFFFFFFF}


def _when(when: Column) -> Columns:
    return {"process": (when >> 32) - 1, "phase": _phase(when & 0xFFFF)}


def _phase(phase: Column) -> Column:
    return np.where(phase == 0xFFFF, OTHER_PHASES, phase)
