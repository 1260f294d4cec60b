"""Keeps the samples of a run, or an even share of them once they are too many."""

from dataclasses import replace

import numpy as np

from whymiss.pipeline.native.touches import Touches
from whymiss.pipeline.sampled.inputs import Numbers
from whymiss.sampling.samples import Batch, Mapping

MOST_SAMPLES = 2_000_000  # of one event; about 100 bytes each
MOST_PARTS = 1000  # even an empty one takes some KiB
# Of data. These name only what nothing else has, and a program can make thousands a second.
MOST_MAPPINGS = 10_000


class Hoard:
    """Each event is thinned on its own, or a flood of page faults would wash out the rest."""

    def __init__(self, most: int = MOST_SAMPLES) -> None:
        self.thinning = np.ones(1, np.uint64)  # by event: one sample in this many is kept
        self._most, self._counts = most, np.zeros(1, np.int64)
        self._parts: list[tuple[Batch, Touches]] = []
        self._mappings = 0
        self._random = np.random.default_rng(0)

    @property
    def count(self) -> int:
        return int(self._counts.sum())

    def add(self, batch: Batch, touches: Touches) -> None:
        self.thinning = np.broadcast_to(self.thinning, len(batch.events))
        mappings = tuple(filter(self._has_room_for, batch.mappings))
        self._keep(replace(batch, mappings=mappings), touches, self.thinning)
        while (is_full := self._counts > self._most).any() or len(self._parts) > MOST_PARTS:
            whole, factors = self.all(), 1 + is_full.astype(np.uint64)
            self._parts, self._counts = [], np.zeros_like(self._counts)
            self._keep(*whole, factors)
            self.thinning = self.thinning * factors

    def all(self) -> tuple[Batch, Touches]:
        batches, touches = zip(*self._parts, strict=True)
        joined = Batch.join(batches), Touches(*map(np.concatenate, zip(*touches, strict=True)))
        self._parts = [joined]
        return joined

    def _has_room_for(self, mapping: Mapping) -> bool:
        if mapping.executable or not mapping.time:
            return True
        self._mappings += 1
        return self._mappings <= MOST_MAPPINGS

    def _keep(self, batch: Batch, touches: Touches, factors: Numbers) -> None:
        """At random, so as not to fall in step with the program. Those kept stand for the rest."""
        samples = batch.samples
        if (factors > 1).any():
            rows = np.flatnonzero(self._random.integers(factors[samples.event]) == 0)
            samples, touches = samples[rows], touches.at(rows)
            assert samples.period is not None
            samples = replace(samples, period=samples.period * factors[samples.event])
        self._parts.append((replace(batch, samples=samples), touches))
        self._counts = self._counts + np.bincount(samples.event, minlength=len(factors))
