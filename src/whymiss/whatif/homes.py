"""Chooses the nodes of a block's pages."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.advise.changes import LEARNT, Change, Verb
from whymiss.simulate.mempolicy import Mode, Policy, find_policy
from whymiss.simulate.paging import Ruling
from whymiss.simulate.results import Column, Columns
from whymiss.whatif.rooms import PAGE

# A line is written back long after it was used, often in the next phase, so in the search for a
# page's user a write counts only where there are no reads.
WRITE_WEIGHT = 2.0**-20


class Homes(NamedTuple):
    """Stretches of pages in order, and the node that each belongs on."""

    starts: Column
    ends: Column
    nodes: Column

    def within(self, pages: range) -> Iterable[tuple[int, int, int]]:
        first = self.ends.searchsorted(pages.start, "right")
        last = self.starts.searchsorted(pages.stop)
        starts, ends, nodes = (column[first:last] for column in self)
        starts, ends = np.maximum(starts, pages.start), np.minimum(ends, pages.stop)
        return zip(starts.tolist(), ends.tolist(), nodes.tolist(), strict=True)


def turn(verb: Verb, size: int, pages: range, nodes: int) -> int:
    """The bytes that a distribution gives a node before it goes on to the next."""
    wanted = -(-len(pages) // nodes) if verb == Verb.BLOCK else size or 1
    return wanted + -wanted % PAGE


def rulings(
    change: Change, pages: range, nodes: int, learnt: Homes | None, copy: int
) -> list[Ruling]:
    if change.verb in LEARNT:
        stretches = learnt.within(pages) if learnt else ()
        return [(start, end, 0, 0, _among([node], nodes)) for start, end, node in stretches]
    if change.verb in (Verb.BIND, Verb.REPLICATE):
        node = change.options.get("node", copy)
        return [(pages.start, pages.stop, 0, 0, _among([node], nodes))]
    origin = length = 0  # the kernel interleaves by the page's own number
    if change.verb != Verb.INTERLEAVE:
        origin, length = pages.start, turn(change.verb, change.options.get("size", 0), pages, nodes)
    return [(pages.start, pages.stop, origin, length, _among(range(nodes), nodes))]


def _among(chosen: Iterable[int], nodes: int) -> Policy:
    policy = find_policy(Mode.INTERLEAVE, sum(1 << node for node in chosen), nodes)
    assert policy
    return policy


def learn(verb: Verb, traffic: Columns, first_phases: Column) -> Homes:
    """From one variable's traffic by page in one process, and the phases that first touched it.

    `best-node` gives each page to the node with the most traffic to it. `first-touch` heeds only
    the busiest phase after initialisation, as would a loop that initialises with its schedule.
    """
    weights = traffic["reads"] + traffic["writes"] * (
        WRITE_WEIGHT if verb == Verb.FIRST_TOUCH else 1.0
    )
    if verb == Verb.FIRST_TOUCH:
        phases = traffic["phase"]
        numbers, codes = np.unique(phases, return_inverse=True)
        totals = np.bincount(codes, weights)
        busiest = numbers[np.lexsort((totals, ~np.isin(numbers, first_phases)))[-1]]
        # The others decide only the pages that it skips.
        weights[phases != busiest] *= WRITE_WEIGHT / (2 * weights.sum())
    size = int(traffic["size"].max())  # a table that was folded has several
    pages, nodes = _busiest_nodes(traffic["address"] // size, traffic["node"], weights)
    is_new = np.concatenate([[True], (np.diff(pages) != 1) | (np.diff(nodes) != 0)])
    is_last = np.append(is_new[1:], True)
    return Homes(pages[is_new] * size, (pages[is_last] + 1) * size, nodes[is_new])


def _busiest_nodes(
    pages: Column, nodes: Column, weights: NDArray[np.float64]
) -> tuple[Column, Column]:
    """Nodes that tie take turns, so that evenly shared pages are spread."""
    count = int(nodes.max()) + 1
    pairs, codes = np.unique(pages * count + nodes, return_inverse=True)
    pages, nodes = np.divmod(pairs, count)
    order = np.lexsort(((nodes - pages) % count, -np.bincount(codes, weights), pages))
    pages, first = np.unique(pages[order], return_index=True)
    return pages, nodes[order][first]


def rows_of(table: Mapping[str, Column], objects: list[int], process: int) -> Columns:
    wanted = np.isin(table["object"], objects) & (table["process"] == process)
    return {name: column[wanted] for name, column in table.items()}
