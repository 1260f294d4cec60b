"""Reuse-distance histograms and working sets, as tables of a profile."""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

import numpy as np

from whymiss.simulate.reuse import ReuseResults, ReuseSimulator
from whymiss.sweep.fitting import working_set
from whymiss.sweep.objects import object_ids

if TYPE_CHECKING:
    from whymiss.events.sites import Sites
    from whymiss.pipeline.model import Model
    from whymiss.pipeline.outcome import Outcome
    from whymiss.profile.writer import Run, Table
    from whymiss.symbols.naming import Naming

Histogram = Counter[int]  # accesses by depth in lines; first uses have depth 0


def reuse_model(model: Model) -> Model:
    """One that takes its line size and its threads' cores from the given model."""
    return dataclasses.replace(model, build=_build, dram=False)


def _build(model: Model, sites: Sites, names: Naming) -> ReuseSimulator:
    return ReuseSimulator(model.machine, sites, names.frame_layout)


def add_reuse(run: Run, outcome: Outcome, measured: Outcome) -> None:
    """`run` is the tables of `outcome`, and `measured` the outcome of its reuse_model()."""
    results, line = measured.results, measured.machine.caches[0].line
    assert isinstance(results, ReuseResults)
    by_object = histograms(results)
    origins = [results.origins[number] for number in by_object]
    names = [measured.names.describe(origin).name for origin in origins]
    ids = object_ids(origins, outcome.results.origins)
    touched, estimated = touched_lines(results), set(results.deep["object"].tolist())
    bins = [
        (index, depth, accesses)
        for index, histogram in enumerate(by_object.values())
        for depth, accesses in sorted(histogram.items())
    ]
    tables: dict[str, Table] = {
        "reuse": {
            "object": [names[index] for index, _, _ in bins],
            "object_id": [ids[index] for index, _, _ in bins],
            "distance": [depth * line or None for _, depth, _ in bins],
            "accesses": [accesses for _, _, accesses in bins],
        },
        "working_sets": {
            "object": names,
            "object_id": ids,
            "touched_bytes": [touched[number] * line for number in by_object],
            "working_set_bytes": [working_set(each) * line for each in by_object.values()],
            "estimated": [number in estimated for number in by_object],
        },
    }
    run.tables.update(tables)


def histograms(results: ReuseResults) -> dict[int, Histogram]:
    """By object. Its deep reuses are spread as its sampled ones were, or else as everyone's."""
    counted: dict[int, Histogram] = defaultdict(Counter)
    sampled: dict[int, Histogram] = defaultdict(Counter)
    pooled: Histogram = Counter()
    columns = (results.depths[name].tolist() for name in ("object", "depth", "counted", "sampled"))
    for number, depth, exact, estimate in zip(*columns, strict=True):
        counted[number][depth] = exact
        if estimate:
            sampled[number][depth] = estimate
            pooled[depth] += estimate
    pooled = pooled or Counter({results.whole_depth: 1})
    for number, deep in zip(
        *(results.deep[n].tolist() for n in ("object", "counted")), strict=True
    ):
        counted[number] += _apportion(deep, sampled[number] or pooled)
    return {number: +counted[number] for number in sorted(counted)}


def _apportion(total: int, weights: Histogram) -> Histogram:
    """Rounds the running sums, so that the parts add up."""
    depths, whole = sorted(weights), weights.total()
    sums = [total * part // whole for part in itertools.accumulate(weights[d] for d in depths)]
    return Counter({d: b - a for d, a, b in zip(depths, [0, *sums], sums, strict=False)})


def touched_lines(results: ReuseResults) -> Counter[int]:
    sums = np.bincount(results.touched["object"], results.touched["lines"])
    return Counter(dict(enumerate(sums.astype(np.int64).tolist())))
