"""What samples turned out to touch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from whymiss.pipeline.sampled.inputs import Numbers
from whymiss.sampling.samples import Samples


class Touches(NamedTuple):
    """For each of some samples; see Attribution."""

    ip: Numbers
    address: Numbers
    access: Numbers
    size: Numbers
    object: Numbers
    offset: Numbers
    home: Numbers
    doubt: Numbers  # as Doubts numbers them; 0 unless its block was not logged

    def at(self, rows: Numbers) -> Touches:
        return Touches(*(column[rows] for column in self))

    @staticmethod
    def unknown(samples: Samples) -> Touches:
        assert samples.ip is not None
        address = np.zeros_like(samples.ip) if samples.address is None else samples.address.copy()
        return Touches(
            samples.ip.copy(),
            address,
            access=np.zeros(len(samples), np.uint8),
            size=np.zeros(len(samples), np.uint16),
            object=np.zeros(len(samples), np.int32),
            offset=np.full(len(samples), -1, np.int64),
            home=np.full(len(samples), -1, np.int16),
            doubt=np.zeros(len(samples), np.int32),
        )
