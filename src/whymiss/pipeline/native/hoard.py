"""Keeps the samples of a run, or an even share of them once they are too many."""

from dataclasses import replace

import numpy as np

from whymiss.pipeline.native.process import Touches
from whymiss.sampling.samples import Batch

MOST_SAMPLES = 4_000_000  # about 100 bytes each


class Hoard:
    def __init__(self, most: int = MOST_SAMPLES) -> None:
        self.thinning = 1  # one sample in this many is kept, and stands for them all
        self._most, self._count = most, 0
        self._parts: list[tuple[Batch, Touches]] = []
        self._random = np.random.default_rng(0)

    def add(self, batch: Batch, touches: Touches) -> None:
        self._parts.append(self._thinned(batch, touches, self.thinning))
        self._count += len(self._parts[-1][0].samples)
        while self._count > self._most:
            self._parts = [self._thinned(*self.all(), 2)]
            self._count = len(self._parts[0][0].samples)
            self.thinning *= 2

    def all(self) -> tuple[Batch, Touches]:
        batches, touches = zip(*self._parts, strict=True)
        joined = Batch.join(batches), Touches(*map(np.concatenate, zip(*touches, strict=True)))
        self._parts = [joined]
        return joined

    def _thinned(self, batch: Batch, touches: Touches, factor: int) -> tuple[Batch, Touches]:
        """At random, since events take turns and every nth sample could be of the same one."""
        if factor == 1:
            return batch, touches
        rows = np.flatnonzero(self._random.integers(factor, size=len(batch.samples)) == 0)
        samples = batch.samples[rows]
        assert samples.period is not None
        samples = replace(samples, period=samples.period * np.uint64(factor))
        return replace(batch, samples=samples), Touches(*(column[rows] for column in touches))
