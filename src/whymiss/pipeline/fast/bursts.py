"""Switches a command's processes between bursts and gaps, and keeps the books of both."""

import time
from functools import partial

import numpy as np

from whymiss.capture.layout import News
from whymiss.capture.process import Process
from whymiss.capture.ring import Ring
from whymiss.capture.session import Adopter, Session
from whymiss.capture.topology import Topology
from whymiss.capture.witnesses import Witnesses
from whymiss.events.controls import Controls
from whymiss.kernel.cpu_clocks import cpu_seconds
from whymiss.pipeline.fast import pacer
from whymiss.pipeline.fast.books import Books, Role, Window, padded
from whymiss.pipeline.fast.estimate import estimate
from whymiss.pipeline.fast.pacer import Flows, Pacer, Progress
from whymiss.pipeline.fast.touches import Touches
from whymiss.pipeline.fast.weights import SiteIndex
from whymiss.pipeline.feed import Forked
from whymiss.pipeline.job import Job
from whymiss.pipeline.lane import Lane
from whymiss.pipeline.live import LiveProcess
from whymiss.pipeline.outcome import Outcome
from whymiss.simulate import Thread
from whymiss.simulate.results import Column
from whymiss.symbols.names import Names

BUSIEST = 32  # witnesses, which are taken to speak for the rest
WELL_SEEN = 1000  # executions


class Bursts:
    def __init__(self, job: Job, names: Names, has_peers: bool) -> None:
        self.job, self.names = job, names
        self.witnesses = Witnesses()
        self.books = Books(job.simulator.machine)
        self.touches = Touches(matter=job.simulator.machine.nodes > 1)
        self.processes: set[BurstProcess] = set()
        self.pacer = Pacer(self, pacer.PACE, has_peers)
        self._index = SiteIndex(job.sites)
        self.seconds, self.glimpse_period = 0.0, 0
        self.cpu_seconds, self._looked_at = 0.0, 0.0  # the program's, since the last look
        self._in_gap = False
        job.on_thread_end = self._end_thread

    def open_session(self, topology: Topology, controls: Controls) -> Session:
        adopt = partial(BurstProcess, self, None, False)
        self._session = Session(self.job.sites, topology, adopt, controls, self.witnesses)
        return self._session

    def close(self) -> None:
        self.touches.close()

    def estimate(self, outcome: Outcome) -> Outcome:
        self.pacer.end_window()
        outcome.notes += self.touches.notes()
        return estimate(outcome, self.books, self.witnesses, self._index, self.job.simulator)

    @property
    def accesses(self) -> int:
        return self.job.simulator.accesses

    def flows(self) -> Flows:
        return self.job.simulator.last_cache_flows()

    def progress(self) -> Progress:
        counts = sum((each.read_counters() for each in self.processes), np.zeros(1))
        counts = counts / self.witnesses.units
        busiest = np.argpartition(-counts, min(BUSIEST, len(counts) - 1))[:BUSIEST]
        sites = self._index.of([self.witnesses.addresses[each] for each in busiest])
        seen = padded(self.books.executions, len(self.job.sites.addresses))[sites]
        unknown = counts[busiest][seen < np.minimum(counts[busiest], WELL_SEEN)].sum()
        for each in self.processes:
            each.read_clock()
        now = time.monotonic()
        seconds = min(self.cpu_seconds, now - self._looked_at)
        self.cpu_seconds, self._looked_at = 0.0, now
        return Progress(counts.sum(), unknown, seconds)

    def must_simulate(self) -> bool:
        return self.touches.count(self._pids(), self._in_gap)

    def begin_gap(self) -> None:
        self.touches.watch(self._pids())
        self.must_simulate()
        self.books.gap += 1
        self._in_gap = True
        self._session.hold(True)

    def set_glimpses(self, period: int) -> None:
        self.glimpse_period = period
        for each in self.processes:
            each.set_glimpses(period)

    def begin_window(self, role: Role) -> None:
        self.books.role = role

    def begin_burst(self) -> None:
        self._in_gap = False
        self._session.hold(False)

    def end_window(self, window: Window) -> None:
        if self.books.gap:
            for each in self.processes:
                each.read_counters()
        self.books.end_window(window, self.job.feeds)

    def _pids(self) -> list[int]:
        return [each.pid for each in self.processes]

    def _end_thread(self, thread: Thread) -> None:
        """Those that end with their process have been read already."""
        for feed in self.job.feeds:
            if feed.number == thread.process:
                self.books.read_thread(feed.roster.lane_of(thread))


class BurstProcess(LiveProcess):
    def __init__(
        self, bursts: Bursts, forked: Forked | None, is_stopped: bool, process: Process
    ) -> None:
        super().__init__(bursts.job, bursts.names, None, forked, process)
        self.pid, self._bursts = process.pid, bursts
        self._counters: dict[int, Column] = {}  # by ring, when last read
        self._clock = cpu_seconds(self.pid)
        self._schedule.on_turn = self._take_news
        process.header.is_fast, process.header.is_stopped = True, is_stopped
        process.header.wants_faults = bursts.touches.matter
        self.set_glimpses(bursts.glimpse_period)
        bursts.processes.add(self)

    def set_glimpses(self, period: int) -> None:
        self._process.header.glimpse_period = period

    def advance(self) -> bool:
        self._bursts.pacer.glance()
        began = time.thread_time()
        if is_busy := super().advance():
            self._bursts.seconds += time.thread_time() - began
        return is_busy

    def _adopter(self, forked: Forked) -> Adopter:
        return partial(BurstProcess, self._bursts, forked, self._process.header.is_stopped)

    def close(self) -> None:
        self._schedule.finish()
        self._bursts.books.read_process(self._feed)
        self._bursts.processes.remove(self)
        self._bursts.touches.forget(self.pid)
        super().close()

    def read_clock(self) -> None:
        before, self._clock = self._clock, max(cpu_seconds(self.pid), self._clock)
        self._bursts.cpu_seconds += self._clock - before

    def read_counters(self) -> Column:
        """Books what the witnesses have gained since the last call, and returns it."""
        none = np.zeros(len(self._bursts.witnesses), np.int64)
        return sum(map(self._read_counters, self._schedule.lanes.values()), none)

    def _read_counters(self, lane: Lane[Ring]) -> Column:
        slot, count = lane.ring.number, len(self._bursts.witnesses)
        counters = np.frombuffer(self._process.counters(slot, count), np.int64)
        if len(counters) < count:  # the process has gone
            return np.zeros(count, np.int64)
        gains: Column = counters - padded(self._counters.get(slot, counters[:0]), count)
        if self._process.header.is_stopped:  # the program wants this stretch left out
            gains[:] = 0
        self._counters[slot] = counters
        self._bursts.books.count(lane, gains)
        return gains

    def _take_news(self, lane: Lane[Ring]) -> None:
        news = lane.ring.channel.arguments[0]
        if news & News.FAULTS:
            self._bursts.touches.place(self._process, self._feed)
        if news & News.ALL_COUNTS:
            self.read_counters()
            self.read_clock()
        elif news & News.COUNTS:
            self._read_counters(lane)
