"""What each thread did in each window of a burst, and how far it went in each gap.

A window is a stretch that was simulated. Nothing is counted twice over for this: its end reads the
simulator's totals, and subtracts the last reading.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from whymiss.machine import Machine
from whymiss.pipeline.feed import Feed
from whymiss.pipeline.lane import Lane
from whymiss.pipeline.outcome import PhaseInfo, Waits
from whymiss.simulate.results import KEY, OFFSETS, ROW_DTYPE, Column, Columns, Tally, gather_rows

# The fields of waits and phases that grow with the run.
GROWING = {Waits: ("count", "contended", "wait", "hold"), PhaseInfo: ("count", "cycles")}

NO_TALLY = Tally(0, 0, b"", b"", [])

Owner = tuple[int, int]  # a process and a thread


class Role(IntEnum):
    GLIMPSES = 0  # all those of one gap
    WARM_UP = 1
    MEASURED = 2


class Window(NamedTuple):
    burst: int  # gap n comes before burst n; the start of the run has those up to 0
    role: Role
    staleness: float  # the share of the last cache that its burst may have found out of date
    ended: float  # wall seconds


class Growth(NamedTuple):
    """The cells of a table that changed in a window, or the counters that did in a gap."""

    when: int
    cells: Column
    amounts: Column


@dataclass
class History:
    """Of a table that only grows."""

    latest: Column = field(default_factory=lambda: np.zeros(0, np.int64))
    growths: list[Growth] = field(default_factory=list)

    def read(self, when: int, table: Column) -> None:
        self.update(when, np.arange(table.size), table.reshape(-1))

    def update(self, when: int, cells: Column, values: Column) -> Column:
        """Of some cells. Returns what each has gained."""
        if cells.max(initial=-1) >= len(self.latest):
            self.latest = padded(self.latest, cells.max() + 1)
        change = values - self.latest[cells]
        self.latest[cells], has_changed = values, change != 0
        if has_changed.any():
            self.growths.append(Growth(when, cells[has_changed], change[has_changed]))
        return change

    def joined(self) -> tuple[Column, Column, Column]:
        """The fields of all its growths, a row for each cell."""
        none = np.zeros(0, np.int64)
        whens, cells, amounts = zip(Growth(0, none, none), *self.growths, strict=True)
        lengths = list(map(len, cells))
        return np.repeat(whens, lengths), np.concatenate(cells), np.concatenate(amounts)


@dataclass
class ThreadBook:
    tally: Tally = NO_TALLY  # the latest
    costs: History = field(default_factory=History)  # by row and name of count
    functions: History = field(default_factory=History)  # by function, as in Tally.inclusive
    computed: History = field(default_factory=History)
    gaps: History = field(default_factory=History)  # by witness
    counted: Column = field(default_factory=lambda: np.zeros(0, np.int64))  # so far, likewise


@dataclass
class ProcessBook:
    clocks: dict[int, int] = field(default_factory=dict)  # at the end of each window
    items: dict[int, Waits | PhaseInfo] = field(default_factory=dict)  # by id, as they came
    figures: History = field(default_factory=History)  # their GROWING fields, in a row


class Books:
    def __init__(self, machine: Machine) -> None:
        self.windows: list[Window] = []
        self.gap = 0  # the number of the latest
        self.role = Role.MEASURED  # of the window under way
        self.threads: defaultdict[Owner, ThreadBook] = defaultdict(ThreadBook)
        self.processes: defaultdict[int, ProcessBook] = defaultdict(ProcessBook)
        self.executions: Column = np.zeros(0, np.int64)  # by site: how often bursts have had each
        self._machine = machine

    def end_window(self, window: Window, feeds: Iterable[Feed[Any]]) -> None:
        for feed in feeds:
            self.read_process(feed)
        self.windows.append(window)

    def read_process(self, feed: Feed[Any]) -> None:
        lanes, book = feed.roster.lanes.values(), self.processes[feed.number]
        for lane in lanes:
            self.read_thread(lane)
        clocks = feed.roster.now, *(lane.thread.clock for lane in lanes), *book.clocks.values()
        book.clocks[len(self.windows)] = max(clocks)
        waits, phases = feed.waits_and_phases()
        items: list[Waits | PhaseInfo] = [*waits, *phases]
        book.items |= {id(each): each for each in items}
        figures = [getattr(it, name) for it in book.items.values() for name in GROWING[type(it)]]
        book.figures.read(len(self.windows), np.array(figures, np.int64))

    def read_thread(self, lane: Lane[Any]) -> None:
        book, window = self.threads[lane.info.process, lane.info.thread], len(self.windows)
        tally, before = lane.thread.tally(), book.tally
        book.tally = tally
        book.functions.read(window, _by_function(tally))
        book.computed.read(window, np.array([lane.info.computed]))
        book.gaps.read(self.gap, book.counted)

        # Most rows of a large program are idle in any one window.
        active = rows_that_ran(tally, before)
        rows = gather_rows([some_rows(tally, active)], self._machine)
        names = count_names(rows)
        cells = active[:, None] * len(names) + np.arange(len(names))
        change = book.costs.update(window, cells, np.column_stack([rows[name] for name in names]))
        if self.role != Role.GLIMPSES and len(active):
            runs = np.maximum(*(change[:, names.index(name)] for name in ("loads", "stores")))
            length = max(len(self.executions), rows["site"].max() + 1)
            self.executions = padded(self.executions, length)
            np.add.at(self.executions, rows["site"], runs)

    def count(self, lane: Lane[Any], counts: Column) -> None:
        """The thread's witnesses have run so much more as bare code."""
        book = self.threads[lane.info.process, lane.info.thread]
        book.counted = padded(book.counted, len(counts)) + counts


def rows_that_ran(tally: Tally, before: Tally) -> Column:
    """Their indices as gather_rows() has them: without the first, which stands for none."""
    new, old = (np.frombuffer(each.rows, ROW_DTYPE)["count"][1:] for each in (tally, before))
    return np.flatnonzero(new != padded(old, len(new)))


def some_rows(tally: Tally, indices: Column) -> Tally:
    count, kept = len(tally.rows) // ROW_DTYPE.itemsize, np.append(0, indices + 1)
    rows, costs = (
        np.frombuffer(table, np.uint8).reshape(count, -1)[kept].tobytes()
        for table in (tally.rows, tally.costs)
    )
    return tally._replace(rows=rows, costs=costs)


def count_names(rows: Columns) -> list[str]:
    return [name for name in rows if name not in (*KEY, *OFFSETS, "offsets")]


def padded(column: Column, length: int) -> Column:
    longer = np.zeros(length, column.dtype)
    longer[: len(column)] = column
    return longer


def _by_function(tally: Tally) -> Column:
    if not tally.inclusive:
        return np.zeros(0, np.int64)
    listed = np.array(tally.inclusive, np.int64)
    table = np.zeros((listed[:, 0].max() + 1, listed.shape[1] - 1), np.int64)
    table[listed[:, 0]] = listed[:, 1:]
    return table
