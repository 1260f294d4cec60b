"""The table of each thread's intervals, with their work and their seconds by the time model."""

import numpy as np

from whymiss.advise.timing import Workload
from whymiss.advise.timing.crowding import crowding
from whymiss.advise.timing.intervals import Parts, interval_seconds
from whymiss.advise.timing.shape import Floats, Indices
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.tabulate.labels import Labels
from whymiss.profile.writer import Run, Table
from whymiss.simulate.results import Columns

_AS_THEY_ARE = (
    *("process", "thread", "cpu", "phase", "loads", "stores", "l1_misses", "llc_misses"),
    *("read_bytes", "written_bytes", "remote_bytes"),
)
_SPREAD = {
    "instructions": "count",
    "flops": "count",
    "page_faults": "cold",
    "huge_page_faults": "cold",
}


def timeline_table(outcome: Outcome, labels: Labels, run: Run) -> Table:
    """`run` has the tables that the time model reads."""
    (intervals, activities), machine = outcome.results.timeline, outcome.machine
    if not len(activities["site"]):
        return {}
    count, workload = len(intervals["start"]), Workload.of(run, machine)
    totals, timed = _share_out(outcome, workload)
    cores = np.array([machine.core_of(cpu % machine.cpus) for cpu in intervals["cpu"].tolist()])
    nodes, seconds = cores // machine.cores_per_node, interval_seconds(workload, timed, count)
    seconds *= crowding(
        intervals, seconds, nodes, workload.shape.remote_homes, machine.memory.bandwidth
    )
    return {
        **{name: intervals[name] for name in _AS_THEY_ARE},
        "core": cores,
        "node": nodes,
        "started": intervals["start"] / machine.hertz,
        "ended": intervals["end"] / machine.hertz,
        "memtime": intervals["cycles"] / machine.hertz,
        **({"tlb_misses": intervals["tlb_misses"]} if machine.tlbs else {}),
        "latency": intervals["cycles"] / (intervals["loads"] + intervals["stores"]),
        **totals,
        "model_seconds": seconds,
        **labels.places(_hottest_sites(outcome, activities, count)),
    }


def _share_out(outcome: Outcome, workload: Workload) -> tuple[Table, Parts]:
    """Each interval's part of the work in `costs`: in all, and by task."""
    intervals, activities = outcome.results.timeline
    count, number = len(intervals["start"]), activities["interval"]
    of_rows, of_activities = _thread_sites(outcome.results.rows, intervals, activities)

    def spread(column: str) -> Floats:
        """A column of `costs`, over the activities."""
        by = activities[_SPREAD[column]]
        shares = by / np.bincount(of_activities, by).clip(1)[of_activities]
        amounts: Floats = np.bincount(of_rows, workload.column(column))[of_activities] * shares
        return amounts

    totals = {name: np.rint(np.bincount(number, spread(name), count)) for name in _SPREAD}
    tasks = np.full(of_rows.max() + 1, -1)  # the model leaves out negligible rows
    tasks[of_rows[workload.shape.rows]] = workload.shape.task
    tasks = tasks[of_activities]
    parts = number, tasks, spread("instructions"), activities["burden"], activities["cold"]
    return totals, Parts(*(column[tasks >= 0] for column in parts))


def _thread_sites(rows: Columns, intervals: Columns, activities: Columns) -> list[Indices]:
    """Numbers each site of each thread: for the rows of costs, and for the activities."""
    threads = [each["process"] << 32 | each["thread"] for each in (rows, intervals)]
    known = _distinct(np.concatenate(threads))
    of_rows, of_intervals = (np.searchsorted(known, each) << 32 for each in threads)
    keys = of_rows | rows["site"], of_intervals[activities["interval"]] | activities["site"]
    known = _distinct(keys[0])
    return [np.searchsorted(known, each) for each in keys]


def _distinct(keys: Indices) -> Indices:
    """Ascending. On millions of keys the hash table of np.unique is far slower, and larger."""
    keys = np.sort(keys)
    distinct: Indices = keys[np.diff(keys, prepend=-1) != 0]
    return distinct


def _hottest_sites(outcome: Outcome, activities: Columns, intervals: int) -> Indices:
    """For each interval. memcpy and its kin stand for their costliest caller."""
    rows, number = outcome.results.rows, activities["interval"]
    cycles = activities["count"] * outcome.machine.caches[0].latency + activities["burden"]
    most, sites = np.zeros((2, intervals), np.int64)
    np.maximum.at(most, number, cycles)
    is_hottest = cycles == most[number]
    sites[number[is_hottest]] = activities["site"][is_hottest]

    charged = np.arange(len(outcome.sites.addresses))
    called = np.flatnonzero(rows["caller"])
    called = called[np.argsort(rows["cycles"][called])]
    charged[rows["site"][called]] = rows["caller"][called]
    hottest: Indices = charged[sites]
    return hottest
