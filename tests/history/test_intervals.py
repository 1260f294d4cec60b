"""The time model, applied to parts of a run."""

import numpy as np
import pytest
from timing.test_model import CORE, HERTZ, N, prefetched, workload

from whymiss.advise.timing import seconds
from whymiss.advise.timing.intervals import Parts, interval_seconds


def split(whole, work, misses, first_touches):
    """Its one task, over two intervals."""
    amounts = (np.array(each, float) for each in (work, misses, first_touches))
    return interval_seconds(whole, Parts(np.arange(2), np.zeros(2, int), *amounts), 2).tolist()


def test_a_steady_loop_takes_as_long_in_parts_as_whole():
    whole = workload(prefetched(N) | {"instructions": 40 * N, "page_faults": 10_000})
    parts = split(whole, (1, 3), (1, 3), (1, 3))
    assert parts == pytest.approx([seconds(whole) / 4, 3 * seconds(whole) / 4])


def test_a_loop_that_misses_only_at_first_is_slow_only_then():
    whole = workload(prefetched(N) | {"instructions": 8 * N, "page_faults": 100_000})
    first, second = split(whole, (1, 1), (1, 0), (1, 0))
    faults = 100_000 * CORE.page_fault / HERTZ
    assert first == pytest.approx(64 * N / CORE.bandwidth + faults, rel=0.05)
    assert second == pytest.approx(4 * N / (0.8 * CORE.issue_width) / HERTZ)
