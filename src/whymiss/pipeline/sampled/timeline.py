"""Each thread's samples in intervals of time, with its share of what the counters saw."""

import numpy as np

from whymiss.pipeline.sampled.buckets import Buckets
from whymiss.pipeline.sampled.charges import NANOSECOND
from whymiss.pipeline.sampled.costs import measures
from whymiss.pipeline.sampled.inputs import Counts
from whymiss.pipeline.sampled.survey import Survey
from whymiss.profile.writer import Table

_MOST_INTERVALS = 200
_SAMPLES = 30  # of a thread in an interval, where there are enough


def timeline_table(survey: Survey, counts: Counts | None) -> Table:
    rows, shares = survey.thinned
    if survey.samples.time is None or not len(rows):
        return {}
    groups, times = survey.group[rows], survey.seconds(survey.samples.time[rows])
    actor = np.where(survey.thread >= 0, survey.thread, survey.cpu)[groups]
    if counts and len(counts.time) > 1:
        read_at = survey.seconds(counts.time.astype(np.uint64))
        wanted = np.linspace(read_at[0], read_at[-1], _MOST_INTERVALS + 1)
        edges = np.unique(read_at[np.searchsorted(read_at, wanted)])
    else:
        busiest = int(Buckets(actor).sum().max())
        intervals = min(max(busiest // _SAMPLES, 1), _MOST_INTERVALS)
        counts, edges = None, np.linspace(0, max(times.max(), NANOSECOND), intervals + 1)
    interval = np.searchsorted(edges[1:-1], times, "right")
    parts = Buckets(survey.process[groups], actor, interval)
    number, sums = parts.first(interval), survey.tally[groups]
    memtime = survey.memtime[groups] * shares
    seconds = np.diff(edges)[number]
    if survey.is_timed:
        seconds = parts.sum(sums["weight"] * shares) * NANOSECOND
    heat = shares * sums["samples"] if survey.is_timed else memtime
    table = {
        **survey.owners(parts.first(groups)),
        **survey.locations(parts.first(groups)),
        "phase": np.zeros(len(parts), np.int8),
        "started": edges[number],
        "ended": edges[number + 1],
        "model_seconds": seconds,
        "samples": np.rint(parts.sum(sums["samples"] * shares)),
        "memtime": parts.sum(memtime),
        **measures(survey, groups, parts, shares),
        **survey.labels.places(parts.heaviest(survey.site[groups], heat)),
    }
    if counts:
        own_share = seconds / np.bincount(number, seconds).clip(NANOSECOND)[number]
        line = survey.setting.machine.caches[-1].line
        for name, readings in counts.totals.items():
            amounts = np.diff(np.interp(edges, read_at, readings)).clip(0)[number] * own_share
            column, factor = ("read_bytes", line) if name == "lines" else (name, 1)
            table[column] = np.rint(amounts * factor)
    return table
