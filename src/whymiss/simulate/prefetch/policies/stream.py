# cython: infer_types=True
"""Misses on neighbouring lines start a stream, up or down, which runs ahead until its page ends.

As in POWER4, lone misses wait in a filter, so that they displace no stream.
"""

from __future__ import annotations

import cython
from cython.cimports.whymiss.simulate.native import i64, u64
from cython.cimports.whymiss.simulate.prefetch.history import (
    History,
    clear_entry,
    entry_of,
    oldest_entry,
    push_entry,
    put_entry,
)
from cython.cimports.whymiss.simulate.prefetch.policy import Policy, is_in_page, run_ahead

from whymiss.machine import description


@cython.cclass
class Stream(Policy):
    streams: History  # by the line that each expects next
    filter: History  # a ring of lines

    def __init__(self, spec: description.Prefetcher, line_size: int) -> None:
        super().__init__(spec, line_size)
        self.streams, self.filter = History(spec.entries, 64 * line_size), History(spec.entries)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def train(self, address: u64, site: u64, missed: cython.bint) -> cython.void:
        line: u64 = address & -self.line_size
        entry: i64 = entry_of(self.streams, line)
        if entry < 0:
            entry = self.start(line)
            if entry < 0:
                return
        run = self.streams.runs + entry
        if is_in_page(self, line + run.step):
            run.lead = run_ahead(self, line, run.step, run.lead)
            put_entry(self.streams, entry, line + run.step)
        else:
            clear_entry(self.streams, entry)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start(self, line: u64) -> i64:
        """Returns the new stream's entry, or -1 if the line goes into the filter instead."""
        step: i64 = self.line_size
        if entry_of(self.filter, line - step) < 0:
            step = -step
            if entry_of(self.filter, line - step) < 0:
                push_entry(self.filter, line)
                return -1
        entry: i64 = oldest_entry(self.streams)
        self.streams.runs[entry].step, self.streams.runs[entry].lead = step, 0
        return entry
