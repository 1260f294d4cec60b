"""Scales the tables that are not kept by window, so that they agree with the estimated costs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whymiss.events.sites import Sites
from whymiss.pipeline.fast.weights import Floats, SiteIndex, ratio, whole
from whymiss.pipeline.tabulate.columns import distinct_rows
from whymiss.simulate.placement import Placement
from whymiss.simulate.results import Column, Columns, Results

DRAM = "local_dram", "remote_dram"
ACCESSES = "loads", "stores"
THREAD_SITE = "process", "thread", "site"


def group_numbers(one: list[Column], other: list[Column]) -> tuple[Column, Column, int]:
    """For the rows of two tables, numbers that are equal where their keys are; and how many."""
    keys = [np.concatenate(pair) for pair in zip(one, other, strict=True)]
    numbers = distinct_rows(keys)[1]
    return numbers[: len(one[0])], numbers[len(one[0]) :], int(numbers.max(initial=0)) + 1


def with_simulated_sites(placement: Placement, index: SiteIndex, sites: Sites) -> Placement:
    """A page fault tells only the instruction, so its site is made that instruction's first."""

    def simulated(numbers: Column) -> Column:
        distinct, codes = np.unique(numbers, return_inverse=True)
        firsts = index.of([sites.addresses[site] for site in distinct.tolist()])
        is_replaced = (firsts != 0) & (sites.table["size"][distinct] == 0)
        return np.where(is_replaced, firsts, distinct)[codes]

    pages, touches = placement.pages, placement.first_touches
    return replace(
        placement,
        pages=pages | {"first_site": simulated(pages["first_site"])},
        first_touches=touches | {"site": simulated(touches["site"])},
    )


def scale_tables(results: Results, rows: Columns) -> Results:
    """`rows` are the estimates of the results' own."""
    simulated, placement = results.rows, results.placement

    def factors(table: Columns, keys: Sequence[str], counts: Sequence[str]) -> Floats:
        own, theirs, count = group_numbers([rows[k] for k in keys], [table[k] for k in keys])
        estimated, seen = (
            np.bincount(own, np.sum([each[name] for name in counts], axis=0), count)
            for each in (rows, simulated)
        )
        return ratio(estimated, seen)[theirs]

    def scaled(table: Columns, by: Floats, *names: str) -> Columns:
        return table | {name: whole(table[name] * by) for name in names}

    def by_object(table: Columns) -> Columns:
        return scaled(table, factors(table, ("process", "object"), DRAM), "reads", "writes")

    sharing = scaled(results.sharing, factors(results.sharing, THREAD_SITE, ACCESSES), *ACCESSES)
    for name in "false_sharing_misses", "true_sharing_misses":
        sharing = scaled(sharing, factors(sharing, THREAD_SITE, [name]), name)
    traffic = placement.node_traffic
    local, remote = (factors(traffic, ["process"], [name]) for name in DRAM)
    by_distance = np.where(traffic["from_node"] == traffic["to_node"], local, remote)
    return replace(
        results,
        rows=rows,
        levels=_levels(results.levels, rows),
        sharing=sharing,
        samples=scaled(results.samples, factors(results.samples, THREAD_SITE, ACCESSES), "weight"),
        placement=replace(
            placement,
            node_traffic=scaled(traffic, by_distance, "reads", "writes"),
            page_traffic=by_object(placement.page_traffic),
            sections=by_object(placement.sections),
        ),
    )


def _levels(levels: list[dict[str, int]], rows: Columns) -> list[dict[str, int]]:
    """What a cache is asked for grows as the misses above it do, and what it moves as its own."""
    estimates = []
    asked = sum(int(rows[name].sum()) for name in ACCESSES) / max(
        sum(levels[0][name] for name in ACCESSES), 1
    )
    for level in levels:
        prefix = f"l{level['level']}_"
        new = level | {
            name: int(rows[prefix + name].sum()) for name in level if prefix + name in rows
        }
        new["useful"] = min(new["useful"], new["prefetched"])  # they are estimated apart
        new["useless"] = new["prefetched"] - new["useful"]
        new |= {name: round(level[name] * asked) for name in ACCESSES}
        missed = (level["loads"] + level["stores"] - level["hits"]) / max(level["misses"], 1)
        new["hits"] = max(new["loads"] + new["stores"] - round(missed * new["misses"]), 0)
        asked = (new["misses"] + new["prefetched"]) / max(level["misses"] + level["prefetched"], 1)
        new |= {name: round(level[name] * asked) for name in ("bytes_in", "bytes_out")}
        estimates.append(new)
    return estimates
