"""Stretches simulated time, so that each window lasts as long as all that it stands for.

Threads then overlap, and wait for each other, as much as they did in the windows.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from whymiss.pipeline.fast.books import GROWING, Books, Owner, ProcessBook, Role, Window
from whymiss.pipeline.fast.scaling import group_numbers
from whymiss.pipeline.fast.weights import Floats, nearness, ratio, whole
from whymiss.pipeline.outcome import Outcome, ThreadInfo
from whymiss.simulate.results import Column, Columns, Results
from whymiss.simulate.timeline import SUMS, Intervals


class Clock:
    """One process's. `weights` are the mean of a cycle in each window."""

    def __init__(self, book: ProcessBook, weights: Floats) -> None:
        self._simulated = np.array([0, *book.clocks.values()])
        lengths = np.diff(self._simulated) * weights[list(book.clocks)]
        self._estimated = np.cumsum([0, *lengths])

    def __call__(self, cycles: Column) -> Column:
        return whole(np.interp(cycles, self._simulated, self._estimated))


def stretch_time(
    outcome: Outcome,
    results: Results,
    books: Books,
    cycles: dict[Owner, Floats],
    means: dict[Owner, Floats],
) -> Results:
    """Changes the outcome's threads, waits and phases in place. The last two are by window."""
    totals: defaultdict[int, Floats] = defaultdict(lambda: np.zeros((2, len(books.windows))))
    for key, simulated in cycles.items():
        totals[key[0]] += [simulated * means[key], simulated]
    weights = {process: ratio(*totals[process]) for process in books.processes}
    clocks = {process: Clock(book, weights[process]) for process, book in books.processes.items()}
    for process, book in books.processes.items():
        estimated, simulated = totals[process]
        _scale_waits(book, weights[process], _without_glimpses(estimated, simulated, books.windows))
    for info in outcome.threads:
        key = info.process, info.thread
        if key in cycles:
            window, _, computed = books.threads[key].computed.joined()
            info.computed = int(computed @ means[key][window])
            _stretch_thread(info, clocks[info.process], int(cycles[key] @ means[key]))

    def stretched(table: Columns, name: str) -> Column:
        times = table[name].copy()
        order = np.argsort(table["process"], kind="stable")
        processes, firsts = np.unique(table["process"][order], return_index=True)
        for process, own in zip(processes.tolist(), np.split(order, firsts[1:]), strict=False):
            times[own] = clocks[process](times[own])
        return times

    intervals, activities = results.timeline
    starts, ends = stretched(intervals, "start"), stretched(intervals, "end")
    factors = ratio(ends - starts, intervals["end"] - intervals["start"])
    timeline = Intervals(
        intervals | {"start": starts, "end": ends} | _sums(intervals, factors, results.rows),
        activities
        | {
            name: whole(activities[name] * factors[activities["interval"]])
            for name in ("count", "burden")
        },
    )
    samples = results.samples | {"time": stretched(results.samples, "time")}
    return replace(results, timeline=timeline, samples=samples)


def _without_glimpses(estimated: Floats, simulated: Floats, windows: list[Window]) -> Floats:
    """Weights by window. A glimpse ends at a wait, so nearby bursts stand in for it."""
    bursts = np.array([window.burst for window in windows])
    sees_waits = np.array([window.role != Role.GLIMPSES for window in windows])
    near = nearness(bursts[:, None] - 0.5 - bursts)
    top_ups = 1 + ratio(estimated * ~sees_waits, near @ (estimated * sees_waits)) @ near
    weights: Floats = np.where(sees_waits, ratio(estimated, simulated) * top_ups, 1)
    return weights


def _scale_waits(book: ProcessBook, of_time: Floats, of_waits: Floats) -> None:
    """The last two are weights by window."""
    window, cells, amounts = book.figures.joined()
    fields = [(item, name) for item in book.items.values() for name in GROWING[type(item)]]
    is_time = np.array([name == "cycles" for _, name in fields])[cells]
    weights = np.where(is_time, of_time[window], of_waits[window])
    figures = np.bincount(cells, amounts * weights, len(fields))
    for (item, name), figure in zip(fields, whole(figures).tolist(), strict=True):
        is_once = name == "count" and getattr(item, name) == 1  # as the start of a process is
        setattr(item, name, 1 if is_once else figure)


def _stretch_thread(info: ThreadInfo, clock: Clock, busy: int) -> None:
    start, end = clock(np.array([info.start, info.end])).tolist()
    info.waited = max(end - start - busy, 0) if info.waited else 0
    info.start, info.end = start, start + busy + info.waited


def _sums(intervals: Columns, factors: Floats, rows: Columns) -> Columns:
    """Each thread's intervals add up to its costs."""
    owners = "process", "thread"
    own, theirs, count = group_numbers(*([t[name] for name in owners] for t in (intervals, rows)))
    sums = {}
    for name in SUMS:
        amounts, total = intervals[name] * factors, rows.get(name)
        if total is not None:
            amounts *= ratio(np.bincount(theirs, total, count), np.bincount(own, amounts, count))[
                own
            ]
        sums[name] = whole(amounts)
    return sums
