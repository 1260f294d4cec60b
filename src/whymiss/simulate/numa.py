# cython: infer_types=True
"""Main memory: the node that holds each page, and the traffic that reaches it."""

from __future__ import annotations

import cython
from cython.cimports.whymiss.simulate.native import status, u64

from whymiss.machine import description


class Memory:
    def __init__(self, machine: description.Machine, section_size: int = 64) -> None:
        self.machine = machine

    def fetch(self, key: u64, node: u64, thread: u64, site: u64, object: u64) -> cython.bint:
        """A core on `node` reads a line. Says whether its page is on another node."""
        return False

    def stream(self, key: u64, node: u64, thread: u64, site: u64, object: u64) -> cython.bint:
        """As fetch(), for a line written by non-temporal stores: it too can be a first touch."""
        return False

    def write_back(self, key: u64, node: u64) -> status:
        return 0

    def is_huge(self, key: u64) -> cython.bint:
        """Whether the page is a huge one, or would be if it were touched now."""
        return False
