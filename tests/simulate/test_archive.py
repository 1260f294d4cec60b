"""Rows that are packed and gathered in batches equal those gathered all at once."""

import numpy as np
import pytest
from outcomes import MACHINE

from whymiss.events.objects import HEAP
from whymiss.simulate import archive
from whymiss.simulate.results import ROW_DTYPE, Tally, cost_names, gather_rows, resolve_frames

OBJECTS = 4


def random_tally(random, process, thread):
    """Few keys, so that rows merge; and costs that only some threads have."""
    rows = np.zeros(random.integers(1, 40), ROW_DTYPE)
    for name in "site", "caller", "object", "kind", "step":
        rows[name] = random.integers(OBJECTS, size=len(rows))
    rows["offsets"] = random.integers(3, size=len(rows))
    rows["count"], rows["high"] = random.integers(2**40, size=(2, len(rows)))
    rows["low"] = -random.integers(100, size=len(rows))
    columns = len(cost_names(MACHINE))
    costs = random.integers(2**40, size=(len(rows), columns)) * (random.random(columns) < 0.1)
    return Tally(process, thread, rows.tobytes(), costs.tobytes(), [])


def resolve(rows):
    return resolve_frames(rows, [HEAP] * OBJECTS, lambda function, low, high: (low % OBJECTS, 8))


@pytest.mark.parametrize("threads", [0, 1, 30])
@pytest.mark.parametrize("batch_rows", [1, 100, 10_000])
def test_batches_change_no_row(monkeypatch, threads, batch_rows):
    monkeypatch.setattr(archive, "BATCH_ROWS", batch_rows)
    random = np.random.default_rng(threads)
    owners = sorted(random.integers(5, size=(threads, 2)).tolist())
    tallies = [random_tally(random, *owner) for owner in owners]
    expected = resolve(gather_rows(tallies, MACHINE))
    rows = archive.gather_packed(list(map(archive.pack, tallies)), MACHINE, resolve)
    assert list(rows) == list(expected)
    np.testing.assert_equal(rows, expected)
