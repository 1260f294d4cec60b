"""Runs the threads of one live process in the order of their simulated clocks.

The thread with the lowest clock leads, and time waits for its records.
"""

import time

from whymiss.capture.layout import Request
from whymiss.capture.process import Process
from whymiss.capture.ring import Ring
from whymiss.pipeline.lane import Lane
from whymiss.pipeline.roster import Roster
from whymiss.pipeline.spinners import Spinners

WINDOW = 32 * 1024  # records; their room in the ring is given back a window at a time
SMALLEST_WINDOW = 256  # more than any group of records
BUDGET = 256 * 1024  # accesses between two looks at the mailboxes
MAX_STEPS = 256
POLL_CYCLES = 50_000  # between looks at what spinners wait on, when nothing else prompts one
PATIENCE = 0.25  # seconds for which time waits on a thread that sends nothing
LONGEST_GLANCE = 0.005  # more than this between two calls was spent elsewhere, not in waiting


class Schedule(Roster[Ring]):
    def __init__(self, process: Process) -> None:
        super().__init__()
        self._process = process
        self._spinners = Spinners(process.memory)
        self._stragglers: set[Lane[Ring]] = set()  # out of the race without knowing it
        self._must_poll = False
        self._polled_at = 0
        self._has_ended = False
        self._waited = 0.0
        self._last_glance = time.monotonic()

    def remove(self, lane: Lane[Ring]) -> None:
        super().remove(lane)
        self._spinners.discard(lane)
        self.attend(lane.ring)  # another thread may have taken the ring already

    def leave(self, lane: Lane[Ring]) -> None:
        self._must_poll |= lane.is_racing
        super().leave(lane)

    def rejoin(self, lane: Lane[Ring]) -> None:
        self._stragglers.discard(lane)
        super().rejoin(lane)

    def may_block(self, lane: Lane[Ring]) -> None:
        wants_turn = lane.ring.channel.request == Request.TURN  # bare code asks without a record
        if not wants_turn and not lane.ring.available():
            self.leave(lane)

    def advance(self) -> bool:
        """Does a bounded amount of work, and says whether there was any."""
        for lane in [lane for lane in self._stragglers if lane.ring.available()]:
            self.rejoin(lane)
        steps = 0
        while steps < MAX_STEPS and (more := self._step()) is not None:
            steps += more
        if self._spinners:
            if not len(self._race):
                steps += self._poll()
            self._spinners.release_if_due(is_idle=not steps and not len(self._race))
        self._keep_patience(has_progressed=steps > 0)
        return steps > 0

    def drain(self) -> None:
        """For a process's only thread, or one that has just had its turn."""
        while self._step() is not None:
            pass

    def finish(self) -> None:
        self._has_ended = True
        for number in range(self._process.header.channel_count):
            self.attend(self._process.ring(number))
        self.drain()

    def _step(self) -> int | None:
        """Returns the share of MAX_STEPS that it used, or None if it has to wait."""
        if not self._gather():
            return None
        thread = self._race.run(BUDGET)
        if thread is None:
            return MAX_STEPS if len(self._race) else None
        lane = self._by_thread[thread]
        ring = lane.ring
        ring.consume(consumed := thread.take_consumed())
        request = ring.channel.request  # read first, since it is made after the last publication
        count = ring.available()
        if count and not ring.control():
            self._poll_if_due()
            # Not all at once, so that the thread can make more while the rest is simulated.
            window = max(ring.awaited() or count // 2, SMALLEST_WINDOW)
            thread.supply(ring.address, min(count, window, WINDOW))
        elif count or self._has_ended or request in (Request.TURN, Request.SPIN):
            if not self._race.end_slice():  # or else another thread may be due first
                self._act(lane)
        elif not consumed:
            return None
        return 1 + consumed * MAX_STEPS // (4 * WINDOW)

    def _gather(self) -> bool:
        """Takes up all news. False while some is on its way, so that the woken start together."""
        while self._process.header.arrivals <= 0 or self._has_ended:
            stirred = list(self._process.stirs())
            for ring in stirred:
                self.attend(ring)
            if not stirred:
                return True
        return False

    def _act(self, lane: Lane[Ring]) -> None:
        """Does what the thread with the lowest clock has been waiting to do."""
        ring = lane.ring
        if ring.available():
            self._poll_if_due()
            lane.thread.supply(ring.address, 0)
            self.on_control(lane)
        elif self._has_ended:
            self.leave(lane)
        elif ring.channel.request == Request.TURN:
            self._grant_turn(lane)
        elif not self._spinners.resume(lane):
            self.leave(lane)
            self._spinners.add(lane)
            self._poll()

    def _grant_turn(self, lane: Lane[Ring]) -> None:
        if self._must_poll and self._poll():
            return  # a thread that has just woken may be due first
        header = self._process.header
        if header.arrivals < 0:  # from wakers that could not be counted, such as the kernel
            header.arrivals = 0
        self._must_poll = True
        self.on_turn(lane)
        lane.ring.answer()

    def _poll_if_due(self) -> None:
        """What a thread did with its turn, it did at the present time."""
        if self._must_poll or self.now > self._polled_at + POLL_CYCLES:
            self._poll()

    def _poll(self) -> bool:
        """Says whether it woke a spinner."""
        self._must_poll, self._polled_at = False, self.now
        woken = self._spinners.wake_changed() if self._spinners else []
        for lane in woken:
            self.rejoin(lane)
        return bool(woken)

    def attend(self, ring: Ring) -> None:
        """Takes up any news from a thread that is new or out of the race."""
        request = ring.channel.request
        lane = self.lanes.get(ring.number)
        if not lane:
            if ring.available():
                self.on_start(ring)
        elif not lane.is_racing and not lane.is_held:
            if ring.available() or request == Request.TURN:
                self.rejoin(lane)
            elif request == Request.SPIN:
                self._spinners.add(lane)

    def _keep_patience(self, has_progressed: bool) -> None:
        """A thread may compute without touching memory, or block where whymiss cannot tell."""
        now = time.monotonic()
        glance, self._last_glance = min(now - self._last_glance, LONGEST_GLANCE), now
        self._waited = 0 if has_progressed or len(self.lanes) < 2 else self._waited + glance
        if self._waited < PATIENCE:
            return
        self._waited = 0
        if self._process.header.arrivals > 0:
            self._process.header.arrivals = 0
            self.stalls += 1
        elif len(self._race) > 1 and (thread := self._race.run(0)):
            lane = self._by_thread[thread]
            if not lane.ring.channel.request:  # or else it is the one that waits
                self.leave(lane)
                self._stragglers.add(lane)
                self.stalls += 1
