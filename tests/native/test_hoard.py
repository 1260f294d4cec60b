import numpy as np
import pytest

from whymiss.pipeline.native.hoard import MOST_MAPPINGS, Hoard
from whymiss.pipeline.native.touches import Touches
from whymiss.sampling.samples import Batch, Event, Mapping, Samples

EVENTS = tuple(Event(role, role, frozenset()) for role in ("timer", "faults"))


def add(hoard, events, ip, mappings=()):
    ips, periods = (np.full(len(events), each, np.uint64) for each in (ip, 7))
    samples = Samples(events.astype(np.uint16), ip=ips, period=periods)
    hoard.add(Batch(samples, EVENTS, mappings), Touches.unknown(samples))


def test_thinning_bounds_the_samples_and_keeps_each_ones_share():
    hoard = Hoard(most=10_000)
    for part in range(100):
        add(hoard, np.arange(3000) % 2, part // 25)
    batch, touches = hoard.all()
    samples = batch.samples
    assert 9_000 < len(samples) <= 20_000
    assert (touches.ip == samples.ip).all()
    weights = np.bincount(samples.ip.astype(int) * 2 + samples.event, samples.period)
    assert weights == pytest.approx(np.full(8, 25 * 1500 * 7), rel=0.1)


def test_a_flood_of_page_faults_costs_no_other_samples():
    hoard = Hoard(most=10_000)
    for _ in range(1100):
        add(hoard, np.arange(100) > 0, 0)
    assert hoard.thinning.tolist() == [1, 16]
    assert hoard.all()[0].having("timer").sum() == 1100


def test_a_flood_of_mappings_costs_none_of_code():
    hoard, data = Hoard(), Mapping(1, 5, 4096, 4096, 0, "//anon", executable=False)
    code = Mapping(1, 6, 8192, 4096, 0, "/lib/plugin.so")
    add(hoard, np.zeros(1), 0, (*[data] * 2 * MOST_MAPPINGS, code))
    assert hoard.all()[0].mappings == (*[data] * MOST_MAPPINGS, code)
