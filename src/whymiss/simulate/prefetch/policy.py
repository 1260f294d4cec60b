"""What every kind of prefetcher is built on. policy.pxd has the functions that ask for lines."""

from __future__ import annotations

import cython
from cython import NULL, pointer
from cython.cimports.whymiss.simulate.native import i64, u64
from cython.cimports.whymiss.simulate.prefetch.policy import Wishes

from whymiss.machine import description


class Policy:
    """One prefetcher of one cache."""

    def __init__(self, spec: description.Prefetcher, line_size: int) -> None:
        self.line_size: i64 = line_size
        self.degree: u64 = spec.degree
        self.distance: u64 = spec.distance
        self.follows_sites: cython.bint = False
        self.next: Policy | None = None  # of the same cache
        self.wishes: pointer[Wishes] = NULL

    def train(self, address: u64, site: u64, missed: cython.bint) -> None:
        """Hears of a miss or else the first use of a prefetched line, and may call ask_for().

        `site` stands for the instruction, if it `follows_sites`. Below L1, the address is that of
        the line.
        """
