"""The compiled passes and the lookup of ranges, against plain Python."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from whymiss.pipeline.sampled.atlas import Atlas, Range
from whymiss.pipeline.sampled.kernels import distinct, tally

SMALL = st.integers(0, 12)


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 1, 2**63, 2**64 - 1]), SMALL)))
def test_rows_are_numbered_as_they_appear(rows):
    rows *= 70  # past one block
    columns = [
        np.array([row[n] for row in rows], kind) for n, kind in enumerate(["u1", "u8", "i4"])
    ]
    codes, firsts = distinct(*columns)
    seen = list(dict.fromkeys(rows))
    assert [rows[first] for first in firsts] == seen
    assert [seen[code] for code in codes] == rows


@given(st.lists(st.tuples(SMALL, SMALL, st.integers(-1, 200), SMALL), min_size=1))
def test_a_tally_is_the_sums_and_the_grid(rows):
    period, latency, offset, time = map(np.array, zip(*rows, strict=True))
    [own] = tally(np.zeros(len(rows), int), 1, period, latency, offset, time)
    weights, known = period.clip(1), [each for each in offset.tolist() if each >= 0] or [-1]
    assert (own["weight"], own["burden"]) == (weights.sum(), weights @ latency)
    assert (own["timed"], own["untimed"]) == ((latency > 0).sum(), weights[latency == 0].sum())
    assert (own["started"], own["ended"], own["squares"]) == (
        min(time),
        max(time),
        latency @ latency,
    )
    assert (own["low"], own["high"]) == (min(known), max(known))
    assert own["step"] == math.gcd(*(each - known[0] for each in known))


@given(
    st.lists(st.lists(st.tuples(SMALL, SMALL, SMALL), max_size=6), min_size=2, max_size=2),
    st.lists(st.tuples(st.integers(0, 1), SMALL, SMALL), min_size=1),
)
def test_the_last_range_whose_time_has_come_holds_an_address(lists, asked):
    ranges = [
        [
            Range(start, start + size, time, 10 * n + m + 1)
            for m, (start, size, time) in enumerate(own)
        ]
        for n, own in enumerate(lists)
    ]
    expected = [
        max((r.label for r in ranges[n] if r.start <= at < r.end and r.time <= time), default=0)
        for n, at, time in asked
    ]
    assert Atlas(ranges).find(*map(np.array, zip(*asked, strict=True))).tolist() == expected


def test_long_columns_that_are_constant_or_nearly_so_are_numbered_rightly():
    same, nearly = np.full((2, 100_000), 7)
    nearly[77_777] = 8
    assert [each.tolist() for each in distinct(same)] == [[0] * len(same), [0]]
    codes, firsts = distinct(same, nearly)
    assert (firsts.tolist(), np.flatnonzero(codes).tolist()) == ([0, 77_777], [77_777])
