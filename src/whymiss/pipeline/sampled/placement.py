"""Who touched pages first, where they lie, and who uses them."""

import numpy as np

from whymiss.pipeline.sampled import served
from whymiss.pipeline.sampled.buckets import Buckets, known
from whymiss.pipeline.sampled.inputs import Access, Numbers
from whymiss.pipeline.sampled.survey import Survey
from whymiss.profile.writer import Table


def placement_tables(survey: Survey) -> dict[str, Table]:
    tables = {"node_traffic": _node_traffic(survey)}
    if (addresses := survey.samples.address) is not None:
        tables |= _first_touches(survey, addresses) | _uses(survey, addresses)
    return {name: _in_one_phase(table) for name, table in tables.items()}


def _first_touches(survey: Survey, addresses: Numbers) -> dict[str, Table]:
    """A page goes to the node that touches it, unless the kernel has said where it is."""
    rows, page = survey.rows_of(survey.is_fault), survey.setting.machine.page_size
    groups, homes = survey.group[rows], np.where(survey.home >= 0, survey.home, survey.node)
    sizes = np.full(len(rows), page, np.uint64)
    if survey.samples.page_size is not None:
        sizes = np.maximum(sizes, survey.samples.page_size[rows])
    starts = addresses[rows] // sizes * sizes
    pages = Buckets(survey.space[groups], starts)
    groups, sizes = pages.first(groups), pages.first(sizes)
    weights = (survey.tally["weight"] / survey.tally["samples"])[groups]
    keys = survey.process, survey.thread, homes, survey.object, survey.site
    touches = Buckets(*(key[groups] for key in keys))
    firsts = touches.first(groups)
    return {
        "pages": {
            "process": known(survey.process[groups]),
            "address": pages.first(starts),
            "size": sizes,
            "home": known(homes[groups]),
            "first_thread": known(survey.thread[groups]),
            **survey.labels.objects(survey.object[groups]),
            **survey.labels.places(survey.site[groups]),
        },
        "first_touches": {
            **survey.owners(firsts),
            "node": known(homes[firsts]),
            **survey.labels.objects(survey.object[firsts]),
            **survey.labels.places(survey.site[firsts]),
            "pages": np.rint(touches.sum(weights)),
            "bytes": np.rint(touches.sum(weights * sizes)),
        },
    }


def _node_traffic(survey: Survey) -> Table:
    is_placed = (survey.node >= 0) & (survey.home >= 0)
    groups = np.flatnonzero(survey.is_access & served.is_from_memory(survey.sources) & is_placed)
    pairs = Buckets(survey.process[groups], survey.node[groups], survey.home[groups])
    firsts = pairs.first(groups)
    return {
        "process": known(survey.process[firsts]),
        "from_node": survey.node[firsts],
        "to_node": survey.home[firsts],
        **_traffic(survey, groups, pairs, np.ones(len(groups))),
    }


def _uses(survey: Survey, addresses: Numbers) -> dict[str, Table]:
    rows, shares = survey.thinned
    is_used = survey.is_access[survey.group[rows]] & (addresses[rows] != 0)
    groups, used, shares = survey.group[rows[is_used]], addresses[rows[is_used]], shares[is_used]
    ranges = Buckets(survey.process[groups], survey.thread[groups], survey.object[groups])
    firsts = ranges.first(groups)
    tables: dict[str, Table] = {
        "ranges": {
            **survey.owners(firsts),
            **survey.labels.objects(survey.object[firsts]),
            "low": ranges.reduce(np.minimum, used),
            "high": ranges.reduce(np.maximum, used) + np.uint64(1),
            "samples": np.rint(ranges.sum(shares * survey.tally["samples"][groups])),
        }
    }
    if len(set(survey.setting.cpus.nodes.values())) > 1:
        tables["page_traffic"] = _page_traffic(survey, groups, used, shares)
    return tables


def _page_traffic(survey: Survey, groups: Numbers, addresses: Numbers, shares: Numbers) -> Table:
    reaches_memory = served.may_be_from_memory(survey.sources)
    kept = (reaches_memory & (survey.node >= 0) & (survey.home >= 0))[groups]
    size = survey.setting.machine.page_size
    groups, shares, starts = groups[kept], shares[kept], addresses[kept] // size * size
    keys = survey.process, survey.object, survey.node, survey.home
    pages = Buckets(starts, *(key[groups] for key in keys))
    firsts = pages.first(groups)
    return {
        "process": known(survey.process[firsts]),
        "address": pages.first(starts),
        "size": np.full(len(pages), size),
        "home": survey.home[firsts],
        "node": survey.node[firsts],
        **survey.labels.objects(survey.object[firsts]),
        **_traffic(survey, groups, pages, shares),
        "memtime": pages.sum(survey.memtime[groups] * shares),
        "samples": np.rint(pages.sum(survey.tally["samples"][groups] * shares)),
    }


def _traffic(survey: Survey, groups: Numbers, rows: Buckets, shares: Numbers) -> Table:
    """No sample sees a write-back, so the writes are the stores that went to memory."""
    if not survey.counts_accesses:
        return {}
    weights, is_load = survey.tally["weight"][groups] * shares, survey.access[groups] == Access.LOAD
    return {
        "reads": np.rint(rows.sum(weights * is_load)),
        "writes": np.rint(rows.sum(weights * ~is_load)),
    }


def _in_one_phase(table: Table) -> Table:
    """Samples show no barriers."""
    return {**table, "phase": np.zeros(len(np.asanyarray(table["process"])), np.int8)}
