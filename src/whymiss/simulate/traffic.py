# cython: infer_types=True
"""Counts a process's traffic to memory.

Lines are counted in meters, one for each node and 4 KiB, so that a miss touches one line of the
host's. A meter is closed into the books when its page changes or is next used in another phase.
"""

from __future__ import annotations

import cython
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.containers import peek
from cython.cimports.whymiss.simulate.histogram import NO_PHASE, Bin, bin_for
from cython.cimports.whymiss.simulate.native import count_bits, lowest_bit, status, u64
from cython.cimports.whymiss.simulate.paging import GONE, HUGE_PAGE, PRESENT, SEVERAL, Page
from cython.cimports.whymiss.simulate.traffic import (
    METER_SHIFT,
    OPEN,
    READ,
    REMOTE,
    SHARED,
    SLOT_SHIFT,
    WRITE,
    Meter,
    meter_number,
    takes,
    tick,
)

from whymiss.simulate.containers import Sparse
from whymiss.simulate.histogram import Bins, Histogram
from whymiss.simulate.paging import PageTable
from whymiss.simulate.placement import Limits


class Books:
    """What all processes have counted. placement.py takes the keys apart again."""

    def __init__(self, section_size: int, limits: Limits) -> None:
        self.section_shift: u64 = max(section_size.bit_length() - 1, SLOT_SHIFT)
        self.node_traffic: Bins = Bins(limits.rows)
        self.ranges: Bins = Bins(limits.rows)
        self.first_touches: Bins = Bins(limits.rows)
        self.page_traffic: Histogram = Histogram(limits.page_traffic, limits.rows)
        self.sections: Histogram = Histogram(limits.sections, limits.rows)


class Traffic:
    def __init__(self, books: Books, table: PageTable, process: u64, nodes: u64) -> None:
        self.books: Books = books
        self.table: PageTable = table
        self.process: u64 = process
        self.nodes: u64 = nodes
        self.meters: Sparse = Sparse(sizeof(Meter))
        self.begin_phase(0)

    def begin_phase(self, phase: int) -> None:
        self.phase: u64 = min(phase, NO_PHASE)
        self.when: u64 = (self.process + 1) << 32 | self.phase

    def open(self, address: u64, node: u64, thread: u64, site: u64, object: u64) -> pointer[Meter]:
        """An empty meter, for a page that is then present."""
        self.close(address, node)
        page = self.table.page(address)
        if page.state != PRESENT:
            touch = cython.declare(Page)
            touch.object, touch.thread, touch.site = object, thread, site
            touch.phase, touch.user = self.phase, node
            self.touch(address, cython.address(touch))
        elif page.user != node and page.user != SEVERAL:
            self.share(address, page)
        meter = cast(pointer[Meter], self.meters.cell(meter_number(address, node)))
        meter.phase, meter.object = self.phase, object
        meter.flags = OPEN | REMOTE * (page.home != node) | SHARED * (page.user == SEVERAL)
        return meter

    def touch(self, address: u64, touch: pointer[Page]) -> status:
        self.table.place(address, touch)
        who, where = pair(touch.object, touch.thread), pair(touch.site, touch.home)
        touches = bin_for(self.books.first_touches, self.when, who, where)
        touches.values[0] += 1
        touches.values[1] += cast(u64, 1) << touch.shift
        return 0

    def share(self, address: u64, page: pointer[Page]) -> status:
        """What the page's only user so far still has in its meters counts for the sections too."""
        shared, user = page[0], page.user
        shared.user = SEVERAL
        self.table.fill(address, cython.address(shared))
        start = address >> page.shift << page.shift
        for index in range(cast(u64, 1) << (page.shift - METER_SHIFT)):
            self.close(start + (index << METER_SHIFT), user)
        return 0

    def write_back(self, address: u64, node: u64) -> status:
        """The line is taken to be of the object that this node last read in the same 4 KiB."""
        meter = cast(pointer[Meter], self.meters.cell(meter_number(address, node)))
        if not takes(meter, self.phase, WRITE, address, meter.object):
            page = self.table.page(address)
            if page.state == GONE:  # the line outlived its page, and must not touch the next one
                meter.phase, meter.object = self.phase, page.object
                tick(meter, WRITE, address)
                return self.close(address, node)
            self.open(address, node, 0, 0, meter.object or page.object)
        tick(meter, WRITE, address)
        return 0

    def close(self, address: u64, node: u64) -> status:
        meter = cast(pointer[Meter], peek(self.meters, meter_number(address, node)))
        if meter == NULL or not meter.counts[READ] | meter.counts[WRITE]:
            return 0
        page = self.table.page(address)
        when = self.when - self.phase + meter.phase
        reads, writes = meter.counts[READ], meter.counts[WRITE]
        totals = bin_for(self.books.node_traffic, when, node, page.home)
        totals.values[READ] += reads
        totals.values[WRITE] += writes

        who = pair(meter.object, node << 19 | page.home << 6)
        series = bin_for(self.books.page_traffic.series, when, who | page.shift, 0)
        self.books.page_traffic.add(series, address, reads, writes)
        if page.user == SEVERAL:
            series = bin_for(self.books.sections.series, when, who | self.books.section_shift, 0)
            self.spread(meter, address >> METER_SHIFT << METER_SHIFT, series)
        meter.slots[READ] = meter.slots[WRITE] = 0
        meter.counts[READ] = meter.counts[WRITE] = meter.flags = 0
        return 0

    def spread(self, meter: pointer[Meter], address: u64, series: pointer[Bin]) -> status:
        """Deals the counts evenly to the slots that were used, a section at a time."""
        shift: u64 = min(self.books.sections.shift(series), cast(u64, METER_SHIFT))
        width: u64 = cast(u64, 1) << (shift - SLOT_SHIFT)
        used = meter.slots[READ] | meter.slots[WRITE]
        while used:
            first = lowest_bit(used) & -width
            section = cast(u64, -1) >> (64 - width) << first
            reads, writes = take(meter, READ, section), take(meter, WRITE, section)
            self.books.sections.add(series, address + (first << SLOT_SHIFT), reads, writes)
            used &= ~section
        return 0

    def close_all(self, start: u64, end: u64) -> None:
        """For pages that are about to change, which includes the huge ones at either end."""
        if self.table.is_huge(start):
            start -= start % HUGE_PAGE
        if self.table.is_huge(end):
            end += -end % HUGE_PAGE
        while (start := self.table.next_present(start, end)) < end:
            user = self.table.page(start).user
            first: u64 = 0 if user == SEVERAL else user
            for node in range(first, self.nodes if user == SEVERAL else first + 1):
                self.close(start, node)
            start += 1 << METER_SHIFT


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def pair(high: u64, low: u64) -> u64:
    return high << 32 | low


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def take(meter: pointer[Meter], direction: u64, section: u64) -> u64:
    """Removes some slots from the meter, with their share of its count."""
    slots = meter.slots[direction]
    if not slots & section:
        return 0
    share = meter.counts[direction] * count_bits(slots & section) // count_bits(slots)
    meter.slots[direction] &= ~section
    meter.counts[direction] -= share
    return share
