# cython: infer_types=True
"""Stands in for the accessor of a thread that probes listen to."""

from __future__ import annotations

import cython
from cython import NULL, pointer
from cython.cimports.whymiss.simulate.coherence import mode_of
from cython.cimports.whymiss.simulate.native import (
    CALL,
    ENTER,
    FREE,
    KINDS,
    LOAD,
    MODIFY,
    PREFETCH,
    RETURN,
    STORE,
    Record,
    rarely,
    status,
    u64,
)
from cython.cimports.whymiss.simulate.switchboard import Route
from cython.cimports.whymiss.simulate.tap import (
    Watch,
    watch_of,
)

from whymiss.simulate.accessor import Accessor
from whymiss.simulate.ledger import Ledger
from whymiss.simulate.tap import Tap


class Tapper:
    def __init__(self, accessor: Accessor, tap: Tap, has_caches: bool) -> None:
        self.accessor: Accessor = accessor
        self.ledger: Ledger = accessor.ledger
        self.tap: Tap = tap
        self.has_caches: cython.bint = has_caches

    def run_plain(self, record: pointer[Record], end: pointer[Record]) -> pointer[Record]:
        mode = mode_of(self.accessor.agent)
        may_skim: cython.bint = self.has_caches and not (
            self.accessor.is_examining or self.tap.has_details
        )
        while True:
            if may_skim:
                record = self.accessor.skim_only(record, end, mode)
            if record == end:
                return record
            kind, operand, may_skim = record.tag % KINDS, record.tag // KINDS, self.has_caches
            if kind <= RETURN:
                operand &= self.ledger.site_mask
                watch = self.run_watched(operand, record, end, mode)
                if watch.logs or kind == CALL:  # then the next record is unlikely to suit it
                    may_skim = False
                    if watch.only_log != NULL and not self.tap.has_details:
                        stop = self.tap.gather(record + 1, end, watch.only_log)
                        record = self.run_gathered(record + 1, stop, mode)
                        continue
            elif kind == FREE and self.tap.take(record):
                record, may_skim = record + 1, False
                continue
            elif kind != ENTER:
                return record
            if kind >= CALL:
                self.accessor.follow(kind, operand, record.value)
                if rarely(self.tap.follows_calls):
                    self.tap.follow(record)
            if rarely(self.tap.has_details):
                self.tap.forget()
            record += 1

    def run_gathered(
        self, record: pointer[Record], end: pointer[Record], mode: u64
    ) -> pointer[Record]:
        """Without caches there is no profile either, and only the clock needs the counts."""
        if not self.has_caches:
            self.accessor.count(self.tap.weights)
            return end
        return self.accessor.run_each(record, end, mode)

    def run_watched(
        self, site: u64, record: pointer[Record], end: pointer[Record], mode: u64
    ) -> pointer[Watch]:
        kind, address = record.tag % KINDS, self.accessor.book(site, record, end)
        watch = watch_of(self.tap, site)
        may_miss: cython.bint = not watch.logs or not watch.logs & self.tap.board.examining
        if self.has_caches and not self.accessor.run_short(site, kind, address, may_miss, mode):
            self.simulate(site, kind, address, self.accessor.size_of(record))
        elif watch.logs:
            self.tap.pass_on(watch, site, address, self.accessor.size_of(record))
        return watch

    def simulate(self, site: u64, kind: u64, address: u64, size: u64) -> status:
        watch = watch_of(self.tap, site)
        if not watch.logs & self.tap.board.examining:
            if self.has_caches:
                self.accessor.simulate(site, kind, address, size)
            return self.tap.pass_on(watch, site, address, size)
        if kind != MODIFY:
            return self.examine(cython.address(watch.first), site, kind, address, size)
        self.examine(cython.address(watch.first), site, LOAD, address, size)
        return self.examine(cython.address(watch.second), site, STORE, address, size)

    def examine(
        self, route: pointer[Route], site: u64, kind: u64, address: u64, size: u64
    ) -> status:
        """Misses wait in queues, which have to be empty before and after."""
        row: u64 = 0 if kind == PREFETCH else self.ledger.slots[site].row
        self.accessor.core.drain()
        self.tap.open(row)
        self.accessor.simulate(site, kind, address, size)
        self.accessor.core.drain()
        return self.tap.close(row, route, site, address, size)
