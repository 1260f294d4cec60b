"""Finds which of many ranges held an address at some time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whymiss.pipeline.sampled.inputs import Numbers
from whymiss.pipeline.sampled.kernels import STRETCH, label

LAST_ADDRESS = 2**64 - 1


class Range(NamedTuple):
    start: int
    end: int
    time: int  # from which it holds
    label: int


class Atlas:
    """Several lists of ranges. In each, a range covers those before it, once its time has come."""

    def __init__(self, lists: Sequence[Sequence[Range]]) -> None:
        bounds, self._firsts = [], [0]
        self._spans = [[0, 0]]  # each range's stretches; range 0 is none
        for ranges in lists:
            ends = [min(end, LAST_ADDRESS) for each in ranges for end in each[:2]]
            own, places = np.unique(np.array([0, *ends], np.uint64), return_inverse=True)
            self._spans += (places[1:] + self._firsts[-1]).reshape(-1, 2).tolist()
            bounds.append(own)
            self._firsts.append(self._firsts[-1] + len(own))
        every = [Range(0, 0, 0, 0), *(each for ranges in lists for each in ranges)]
        self._times = np.array([each.time for each in every], np.uint64)
        self._labels = np.array([each.label for each in every], np.int32)
        last = np.zeros(self._firsts[-1], np.int32)  # the range that each stretch ends up in
        for number, (low, high) in enumerate(self._spans):
            last[low:high] = number
        self._stretches = stretches = np.zeros(len(last), STRETCH)
        stretches["start"] = np.concatenate([np.zeros(0, np.uint64), *bounds])
        stretches["since"], stretches["label"] = self._times[last], self._labels[last]

    def find(self, lists: Numbers, addresses: Numbers, times: Numbers | None = None) -> Numbers:
        """The label for each address in its row's list; 0 if no range holds it."""
        labels = label(self._stretches, np.array(self._firsts), lists, addresses, times)
        if times is not None and labels.min(initial=0) < 0:
            early = np.flatnonzero(labels < 0)
            labels[early] = self._labels[self._earlier(~labels[early], times[early])]
        return labels

    def _earlier(self, stretch: Numbers, times: Numbers) -> Numbers:
        """Lays the ranges down in order of time, and looks each sample up when its turn comes."""
        found, holders = np.zeros(len(times), np.int32), np.zeros(self._firsts[-1], np.int32)
        rows, ranges = np.argsort(times), np.argsort(self._times, kind="stable")
        turns = [*np.searchsorted(times[rows], self._times[ranges]).tolist(), len(times)]
        for number, first, last in zip(ranges.tolist(), turns, turns[1:], strict=False):
            covered = holders[slice(*self._spans[number])]
            np.maximum(covered, number, out=covered)
            if first < last:
                found[rows[first:last]] = holders[stretch[rows[first:last]]]
        return found
