import numpy as np
import pytest

from whymiss.pipeline.native.hoard import Hoard
from whymiss.pipeline.native.process import Touches
from whymiss.sampling.samples import Batch, Samples


def test_thinning_bounds_the_samples_and_keeps_each_ones_share():
    hoard = Hoard(most=20_000)
    for part in range(100):
        ips = np.full(3000, part // 25, np.uint64)
        event = np.arange(3000, dtype=np.uint16) % 2
        samples = Samples(event, ip=ips, period=np.full(3000, 7, np.uint64))
        hoard.add(Batch(samples, ()), Touches.unknown(samples))
    batch, touches = hoard.all()
    samples = batch.samples
    assert 9_000 < len(samples) <= 20_000
    assert (touches.ip == samples.ip).all()
    weights = np.bincount(samples.ip.astype(int) * 2 + samples.event, samples.period)
    assert weights == pytest.approx(np.full(8, 25 * 1500 * 7), rel=0.1)
