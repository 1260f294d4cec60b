"""Finds how far the data reaches that a verdict on some tiles is about.

A tile's edges are arbitrary, and may take in data whose user gave no samples. So an unsampled page
moves only if the nearest sampled pages on both sides of it do, and neither is unlikely far away.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from whymiss.placement.observations import Array

NEIGHBOURS = 4  # the gaps on each side that a gap is compared with
WIDEST_GAP = 16  # times their median; in evenly used data, one gap of several hundred is wider


def run_starts(*columns: Array) -> Array:
    """Where each run of equal rows begins."""
    return np.flatnonzero(np.diff(columns, prepend=-1).any(axis=0))


def extents(addresses: Array, page_sizes: Array, is_for: Array) -> tuple[range, ...]:
    """From samples of one process, each for the move or against it. A page goes by its majority."""
    pages = addresses & -page_sizes
    order = np.argsort(pages)
    firsts = run_starts(pages[order])
    starts = pages[order[firsts]]
    ends = np.maximum.accumulate(starts + np.maximum.reduceat(page_sizes[order], firsts))
    goes = np.flatnonzero(np.add.reduceat(np.where(is_for, 1, -1)[order], firsts) > 0)
    if not len(goes):
        return ()
    starts, ends = starts[goes], ends[goes]
    is_apart = (starts[1:] > ends[:-1]) & ((np.diff(goes) > 1) | _is_unlikely(np.diff(starts)))
    edges = starts[np.r_[True, is_apart]].tolist(), ends[np.r_[is_apart, True]].tolist()
    return tuple(map(range, *edges))


def _is_unlikely(gaps: Array) -> Array:
    """Whether each would have had a sample in it, were it used as its surroundings are."""
    if len(gaps) <= NEIGHBOURS:
        return np.ones(len(gaps), bool)
    around = sliding_window_view(np.pad(gaps, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1)
    return np.asarray(gaps > WIDEST_GAP * np.median(around, axis=1))
