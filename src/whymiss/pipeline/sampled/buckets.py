"""Rows gathered by equal keys."""

from functools import cached_property

import numpy as np

from whymiss.pipeline.sampled.inputs import Numbers
from whymiss.pipeline.sampled.kernels import distinct


class Buckets:
    def __init__(self, *keys: Numbers) -> None:
        self.codes, self.firsts = distinct(*keys)

    def __len__(self) -> int:
        return len(self.firsts)

    def first(self, column: Numbers) -> Numbers:
        return column[self.firsts]

    def sum(self, column: Numbers | None = None) -> Numbers:
        """Without a column, it counts."""
        return np.bincount(self.codes, column, len(self))

    def reduce(self, operation: np.ufunc, column: Numbers) -> Numbers:
        order, starts = self._sorted
        return operation.reduceat(column[order], starts) if len(self) else column

    def heaviest(self, column: Numbers, weights: Numbers) -> Numbers:
        """In each bucket, the value that has the most weight."""
        parts = Buckets(self.codes, column)
        rows = parts.firsts[np.argsort(parts.sum(weights), kind="stable")]
        values = np.zeros(len(self), column.dtype)
        values[self.codes[rows]] = column[rows]  # the last one stays
        return values

    @cached_property
    def _sorted(self) -> tuple[Numbers, Numbers]:
        order = np.argsort(self.codes)
        return order, np.searchsorted(self.codes[order], np.arange(len(self)))


def known(column: Numbers, is_known: Numbers | bool | None = None) -> Numbers:
    """With NULL for what is not known, which by default is what is negative."""
    is_null = column < 0 if is_known is None else ~np.broadcast_to(is_known, column.shape)
    return np.ma.MaskedArray(column, is_null) if is_null.any() else column
