"""What the nodes' traffic to a variable would be under each distribution.

A page's traffic does not depend on its home, so one simulation answers for all.
"""

from collections import Counter

import numpy as np

from whymiss.advise.changes import DISTRIBUTIONS, Verb
from whymiss.profile.writer import Table
from whymiss.simulate import Results
from whymiss.simulate.results import Columns
from whymiss.whatif.homes import rows_of, turn
from whymiss.whatif.planner import Experiment

COLUMNS = "object", "distribution", "from_node", "to_node", "lines"
RECORDED = "as recorded"


def distribution_table(
    experiment: Experiment, before: Results, after: Results, nodes: int
) -> Table:
    lines: Counter[tuple[str, str, int, int]] = Counter()

    def add(name: str, distribution: str, traffic: Columns) -> None:
        pairs, codes = np.unique(traffic["node"] * nodes + traffic["home"], return_inverse=True)
        sums = np.bincount(codes, traffic["reads"] + traffic["writes"])
        for pair, total in zip(pairs.tolist(), sums.tolist(), strict=True):
            lines[name, distribution, pair // nodes, pair % nodes] += int(total)

    for (plan, process), blocks in experiment.pages.items():
        if not plan.placement or plan.placement.verb not in DISTRIBUTIONS:
            continue
        recorded, traffic = (
            rows_of(each.placement.page_traffic, experiment.objects(each.origins, plan), process)
            for each in (before, after)
        )
        add(plan.name, RECORDED, recorded)
        size = plan.option(Verb.CYCLIC, "size")
        for verb in DISTRIBUTIONS:
            is_simulated = verb == plan.placement.verb
            homes = traffic if is_simulated else _dealt(traffic, blocks, verb, size, nodes)
            add(plan.name, verb.value, homes)
    rows = [(*key, total) for key, total in lines.items()]
    return {name: [row[index] for row in rows] for index, name in enumerate(COLUMNS)}


def _dealt(traffic: Columns, blocks: set[range], verb: Verb, size: int, nodes: int) -> Columns:
    """The traffic, with the homes that this distribution would give its pages."""
    ordered = sorted(blocks, key=lambda pages: (pages.start, pages.stop))
    starts = np.array([pages.start for pages in ordered])
    turns = np.array([turn(verb, size, pages, nodes) for pages in ordered])
    block = np.maximum(starts.searchsorted(traffic["address"], "right") - 1, 0)
    offsets = np.maximum(traffic["address"] - starts[block], 0)
    return traffic | {"home": offsets // np.maximum(turns[block], traffic["size"]) % nodes}
