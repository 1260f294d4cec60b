"""Intervals that run side by side never ask more of a node than it gives."""

import numpy as np
import pytest

from whymiss.advise.timing.crowding import crowding

NAMES = "process", "start", "end", "read_bytes", "remote_bytes"
TWO_NODES = 1 - np.eye(2)


@pytest.mark.parametrize(
    ("other", "node", "factors"),
    [
        ((0, 50, 150, 70, 0), 0, [1.5, 1.5]),
        ((0, 100, 200, 70, 0), 0, [1, 1]),  # afterwards
        ((1, 50, 150, 70, 0), 0, [1, 1]),  # by another clock
        ((0, 50, 150, 70, 0), 1, [1, 1]),  # from the other node
        ((0, 50, 150, 70, 40), 1, [1.2, 1.2]),  # partly from the first
        ((0, 50, 150, 300, 0), 1, [1, 3]),
    ],
)
def test_an_interval_beside_one_that_takes_80_of_100_bytes_a_second(other, node, factors):
    intervals = dict(zip(NAMES, np.array([(0, 0, 100, 80, 0), other]).T, strict=True))
    intervals |= {"cycles": np.full(2, 100), "written_bytes": np.zeros(2, int)}
    assert crowding(intervals, np.ones(2), np.array([0, node]), TWO_NODES, 100) == pytest.approx(
        factors
    )
