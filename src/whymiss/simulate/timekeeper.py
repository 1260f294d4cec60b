# cython: infer_types=True
"""Cuts a thread's time into intervals, and notes what each site did in each.

Nothing is counted twice over for this: a cut reads the thread's rows, and subtracts the last
reading. Cuts fall between phases, and where the thread has waited or is sampled.
"""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.native import (
    LOCAL_DRAM,
    MODIFY,
    PREFETCH,
    REMOTE_DRAM,
    Totals,
    i64,
    p_u64,
    rarely,
    status,
    u64,
)
from cython.cimports.whymiss.simulate.timekeeper import Activity, Interval, Reading

from whymiss.simulate.caches import Cache
from whymiss.simulate.containers import Buffer
from whymiss.simulate.core import Core
from whymiss.simulate.ledger import Ledger
from whymiss.simulate.stage import Stage
from whymiss.simulate.timeline import Timeline

ACCESSES_PER_ROW = cython.declare(cython.const[u64], 64)  # between cuts, to repay the reading
# A short run with many rows, as MPI's start-up leaves, may have a few dozen dearer cuts.
FEWEST_PER_ROW = cython.declare(cython.const[u64], 4)
DEAR_CUTS = cython.declare(cython.const[u64], 32)  # such an interval is at least 1/32 of the past
# A cut between phases cannot wait for that. It may read so many rows on top of what accesses repay:
ROWS_AT_A_BARRIER = cython.declare(cython.const[u64], 1 << 15)  # which itself takes longer
ROWS_IN_ALL = cython.declare(cython.const[u64], 1 << 22)
SEVERAL_PHASES = cython.declare(cython.const[i64], -1)  # placement.OTHER_PHASES


class Timekeeper:
    """A thread's `clock` is its `busy` cycles and those that it has `waited`."""

    def __init__(self, timeline: Timeline, ledger: Ledger, process: int, thread: int) -> None:
        self.timeline: Timeline = timeline
        self.shift: u64 = timeline.shift
        self.line_size: u64 = timeline.line_size
        self.cold_column: u64 = timeline.cold_column
        self.weight_memory: Buffer = Buffer(len(timeline.weights) * sizeof(u64))
        self.weights: p_u64 = cast(p_u64, self.weight_memory.data)
        for column, weight in enumerate(timeline.weights):
            self.weights[column] = weight
        self.ledger: Ledger = ledger
        self.reading_memory: Buffer = Buffer()
        self.activity_memory: Buffer = Buffer()

        self.open: Interval
        self.open.process, self.open.thread = process, thread
        self.before: Totals  # at the last cut
        self.begun: u64 = 0  # busy cycles, likewise
        self.phase: u64 = 0
        self.spent: u64 = 0  # rows that cuts between phases have read beyond their allowance
        self.prefetching: u64 = 1  # the first row of prefetches, which are not counted as accesses
        self.waited: u64 = 0
        self.written: p_u64  # the bytes that have left the last cache, whichever core caused it
        self.written_before: u64 = 0

    def move_to(self, core: Core, cpu: int) -> None:
        self.open.cpu = cpu
        last = core.caches().pop()
        if isinstance(last, Stage):
            self.written = cython.address(cast(Stage, last).bytes_out)
        else:
            self.written = cython.address(cast(Cache, last).bytes_out)

    def resume(self, clock: u64, waited: u64) -> status:
        """A slice begins."""
        self.written_before = self.written[0]
        is_new_phase: cython.bint = self.ledger.space.phase != self.phase
        if rarely(waited != self.waited or is_new_phase):
            if is_new_phase:
                self.end_phase(clock - waited)
            if clock >> self.shift != self.open.start >> self.shift and self.can_cut():
                self.cut(clock - waited)
            self.waited, self.phase = waited, self.ledger.space.phase
            if not self.accesses():
                self.open.start, self.open.phase = clock, self.phase
        return 0

    def suspend(self) -> None:
        """The slice ends. The core must be drained."""
        self.open.written_bytes += self.written[0] - self.written_before
        self.written_before = self.written[0]

    def tick(self, clock: u64) -> status:
        """Within a slice. The core must be drained."""
        if rarely(clock >> self.shift != self.open.start >> self.shift) and self.can_cut():
            self.suspend()
            self.cut(clock - self.waited)
        return 0

    def close(self, busy: u64) -> None:
        """Between slices."""
        if self.accesses():
            self.cut(busy)

    def accesses(self) -> u64:
        totals: pointer[Totals] = cython.address(self.ledger.stack.totals)
        return totals.loads + totals.stores - self.before.loads - self.before.stores

    def can_cut(self) -> cython.bint:
        rows: u64 = self.ledger.row_count
        share: u64 = (self.before.loads + self.before.stores) // DEAR_CUTS
        return self.accesses() >= min(ACCESSES_PER_ROW * rows, max(FEWEST_PER_ROW * rows, share))

    def end_phase(self, busy: u64) -> status:
        """If a cut would cost too much, the interval goes on, and belongs to no one phase."""
        if not self.accesses():
            return 0
        rows: u64 = max(self.ledger.row_count, ROWS_AT_A_BARRIER) - ROWS_AT_A_BARRIER
        repaid: u64 = (self.before.loads + self.before.stores + self.accesses()) // ACCESSES_PER_ROW
        if self.spent + rows > ROWS_IN_ALL + repaid:
            self.open.phase = SEVERAL_PHASES
            return 0
        self.spent += rows
        return self.cut(busy)

    def cut(self, busy: u64) -> status:
        interval, totals = cython.address(self.open), cython.address(self.ledger.stack.totals)
        interval.end, interval.cycles = busy + self.waited, busy - self.begun
        interval.loads = totals.loads - self.before.loads
        interval.stores = totals.stores - self.before.stores
        interval.l1_misses = totals.l1_misses - self.before.l1_misses
        interval.llc_misses = totals.llc_misses - self.before.llc_misses
        interval.tlb_misses = totals.tlb_misses - self.before.tlb_misses
        rows = self.ledger.row_count
        count = self.take_readings(
            cast(pointer[Activity], self.activity_memory.reserve(rows * sizeof(Activity))),
            cast(pointer[Reading], self.reading_memory.reserve(rows * sizeof(Reading))),
        )
        self.shift = self.timeline.add(
            interval.end,
            cast(bytes, cast(cython.p_char, interval)[: sizeof(Interval)]),
            self.activity_memory.read(count * sizeof(Activity)),
        )
        self.before, self.begun, interval.start = totals[0], busy, interval.end
        interval.phase = self.phase
        interval.read_bytes = interval.remote_bytes = interval.written_bytes = 0
        return 0

    def take_readings(self, activities: pointer[Activity], readings: pointer[Reading]) -> u64:
        """Lists the rows that were active, and says how many. Row 0 has software prefetches.

        The oldest rows are mostly those of start-up, so it begins with the newest, and stops once
        it has found all the interval's accesses.
        """
        activity, rows, unfound = activities, self.ledger.rows, self.accesses()
        while self.prefetching < self.ledger.row_count and rows[self.prefetching].kind != PREFETCH:
            self.prefetching += 1
        self.read_costs(0, readings, activity)
        number: u64 = self.ledger.row_count
        while number > 1 and (unfound or number > self.prefetching):
            number -= 1
            row, last = rows + number, readings + number
            count: u64 = row.count
            if self.ledger.bindings[row.site].row == number:
                count += self.ledger.slots[row.site].count
            if count != last.count:
                activity.site, activity.count, last.count = row.site, count - last.count, count
                unfound -= activity.count * ((row.kind != PREFETCH) + (row.kind == MODIFY))
                self.read_costs(number, last, activity)
                activity += 1
        return activity - activities

    def read_costs(self, number: u64, last: pointer[Reading], activity: pointer[Activity]) -> None:
        """Of one row, since its last reading."""
        costs = self.ledger.costs + number * self.ledger.columns
        burden: u64 = 0
        for column in range(self.ledger.columns):
            burden += self.weights[column] * costs[column]
        cold, local, remote = costs[self.cold_column], costs[LOCAL_DRAM], costs[REMOTE_DRAM]
        self.open.remote_bytes += (remote - last.remote) * self.line_size
        self.open.read_bytes += (local - last.local + remote - last.remote) * self.line_size
        activity.burden, activity.cold = burden - last.burden, cold - last.cold
        last.burden, last.cold, last.local, last.remote = burden, cold, local, remote
