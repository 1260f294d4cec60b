# cython: infer_types=True
"""Runs ahead of an instruction that has moved by the same stride twice in a row."""

from __future__ import annotations

import cython
from cython.cimports.whymiss.simulate.native import i64, u64
from cython.cimports.whymiss.simulate.prefetch.history import (
    History,
    entry_of,
    oldest_entry,
    put_entry,
    touch_entry,
)
from cython.cimports.whymiss.simulate.prefetch.policy import Policy, is_in_page, run_ahead

from whymiss.machine import description


@cython.cclass
class Stride(Policy):
    sites: History

    def __init__(self, spec: description.Prefetcher, line_size: int) -> None:
        super().__init__(spec, line_size)
        self.sites, self.follows_sites = History(spec.entries), True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def train(self, address: u64, site: u64, missed: cython.bint) -> cython.void:
        entry: i64 = entry_of(self.sites, site)
        if entry < 0:
            entry = oldest_entry(self.sites)
            put_entry(self.sites, entry, site)
            run = self.sites.runs + entry
            run.address, run.stride, run.step, run.lead = address, 0, 0, 0
            return
        touch_entry(self.sites, entry)
        run = self.sites.runs + entry
        stride: i64 = address - run.address
        step: i64 = (address & -self.line_size) - (run.address & -self.line_size)
        lead: u64 = run.lead if is_in_page(self, run.address) else 0
        if stride == run.stride and max(stride, -stride) >= self.line_size:
            run.lead = run_ahead(self, address, stride, lead)
        elif step == run.step:  # of shorter strides, only those that reach a new line are heard
            run.lead = run_ahead(self, address, step, lead)
        else:
            run.lead = 0
        run.address, run.stride, run.step = address, stride, step
