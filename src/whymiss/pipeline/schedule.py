"""Runs the threads of one process in the order of their simulated clocks.

The thread with the lowest clock leads, and time waits for its records. A thread that blocks or
spins leaves the race, and comes back at the time that the race has reached.
"""

import time
from collections.abc import Callable

from whymiss.capture.layout import Request
from whymiss.capture.process import Process
from whymiss.capture.ring import Ring
from whymiss.events.records import KIND_BITS, Kind
from whymiss.pipeline.lane import Lane
from whymiss.pipeline.spinners import Spinners
from whymiss.simulate import Race, Thread

WINDOW = 32 * 1024  # records; their room in the ring is given back a window at a time
SMALLEST_WINDOW = 256  # more than any group of records
BUDGET = 256 * 1024  # accesses between two looks at the mailboxes
MAX_STEPS = 256
POLL_CYCLES = 50_000  # between looks at what spinners wait on, when nothing else prompts one
SMALLEST_HERD, HERD_CYCLES = 8, 5000
KIND_MASK = (1 << KIND_BITS) - 1
PATIENCE = 0.25  # seconds for which time waits on a thread that sends nothing
LONGEST_GLANCE = 0.005  # more than this between two calls was spent elsewhere, not in waiting


class Schedule:
    def __init__(
        self, process: Process, on_start: Callable[[Ring], None], on_control: Callable[[Lane], None]
    ) -> None:
        """Each callback consumes the CONTROL record at its ring's tail."""
        self.lanes: dict[Ring, Lane] = {}
        self.stalls = 0  # times that a thread was left behind for sending nothing
        self.on_leave: Callable[[Lane], None] = lambda lane: None
        self._process = process
        self._on_start = on_start
        self._on_control = on_control
        self._race = Race()
        self._by_thread: dict[Thread, Lane] = {}
        self._spinners = Spinners(process.memory)
        self._stragglers: set[Lane] = set()  # out of the race without knowing it
        self._must_poll = False
        self._herd: set[Lane] = set()  # the spinners that the last poll woke
        self._polled_at = 0
        self._has_ended = False
        self._waited = 0.0
        self._last_glance = time.monotonic()

    @property
    def now(self) -> int:
        return self._race.now

    def add(self, lane: Lane) -> None:
        self.lanes[lane.ring] = self._by_thread[lane.thread] = lane
        lane.thread.wait_until(self.now)
        lane.info.start = lane.idle_since = lane.thread.clock
        self.rejoin(lane)

    def remove(self, lane: Lane) -> None:
        self.leave(lane)
        self._spinners.discard(lane)
        del self.lanes[lane.ring], self._by_thread[lane.thread]

    def leave(self, lane: Lane) -> None:
        if lane.is_racing:
            if not lane.has_been_idle:
                lane.idle_since = lane.thread.clock
            lane.is_racing = False
            lane.absences += 1
            self._race.leave(lane.thread)
            self._herd.discard(lane)
            self._must_poll = True
            self.on_leave(lane)

    def rejoin(self, lane: Lane) -> None:
        if not lane.is_racing:
            lane.is_racing = True
            lane.info.waited += max(self.now - lane.thread.clock, 0)
            lane.accesses_at_return = lane.thread.accesses
            lane.thread.wait_until(self.now)
            self._stragglers.discard(lane)
            self._race.enter(lane.thread)

    def advance(self) -> bool:
        """Does a bounded amount of work, and says whether there was any."""
        for lane in [lane for lane in self._stragglers if lane.ring.available()]:
            self.rejoin(lane)
        steps = 0
        while steps < MAX_STEPS and (more := self._step()) is not None:
            steps += more
        if self._spinners:
            if not len(self._race):
                self._poll()
            self._spinners.release_if_due(is_idle=not steps and not len(self._race))
        self._keep_patience(has_progressed=steps > 0)
        return steps > 0

    def drain(self) -> None:
        """For a process's only thread, or one that has just had its turn."""
        while self._step() is not None:
            pass

    def finish(self) -> None:
        """Runs all that is left, when the process has ended."""
        self._has_ended = True
        for number in range(self._process.header.channel_count):
            self.attend(self._process.ring(number))
        self.drain()

    def _step(self) -> int | None:
        """Returns the share of MAX_STEPS that it used, or None if it has to wait."""
        if self._process.header.arrivals > 0 and not self._has_ended:
            return None
        for ring in self._process.stirs():
            self.attend(ring)
        thread = self._race.run(BUDGET)
        if thread is None:
            return MAX_STEPS if len(self._race) else None
        lane = self._by_thread[thread]
        ring = lane.ring
        ring.consume(consumed := thread.take_consumed())
        request = ring.channel.request  # read first, since it is made after the last publication
        if count := ring.available():
            self._feed(lane, count)
        elif self._has_ended:
            self.leave(lane)
        elif request == Request.TURN:
            lane.has_synchronised = True
            self._grant_turn(ring)
        elif request == Request.SPIN:
            self.leave(lane)
            self._spinners.add(lane)
            self._poll()
        elif not consumed:
            return None
        return 1 + consumed * MAX_STEPS // (4 * WINDOW)

    def _feed(self, lane: Lane, count: int) -> None:
        ring = lane.ring
        # What the thread did with its turn, it did at the present time.
        if self._must_poll or self.now > self._polled_at + POLL_CYCLES:
            self._poll()
        if ring.peek()[1] & KIND_MASK == Kind.CONTROL:
            lane.thread.supply(ring.address, 0)
            lane.has_synchronised = True
            self._on_control(lane)
        else:
            # Half at a time, so that the thread can make more while the rest is simulated.
            lane.thread.supply(ring.address, min(count, max(count // 2, SMALLEST_WINDOW), WINDOW))

    def _grant_turn(self, ring: Ring) -> None:
        if self._must_poll and self._poll():
            return  # a thread that has just woken may be due first
        header = self._process.header
        if header.arrivals < 0:  # from wakers that could not be counted, such as the kernel
            header.arrivals = 0
        self._must_poll = True
        ring.answer()

    def _poll(self) -> bool:
        """Waits while a herd is awake, as most of it will look round and spin again."""
        if len(self._herd) > SMALLEST_HERD and self.now < self._polled_at + HERD_CYCLES:
            return False
        self._must_poll = False
        woken = list(self._spinners.wake_changed()) if self._spinners else []
        for lane in woken:
            self.rejoin(lane)
        self._herd, self._polled_at = set(woken), self.now
        return bool(woken)

    def attend(self, ring: Ring) -> None:
        """Takes up any news from a thread that is new or out of the race."""
        request = ring.channel.request
        lane = self.lanes.get(ring)
        if not lane:
            if ring.available():
                self._on_start(ring)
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
            self.leave(lane := self._by_thread[thread])
            self._stragglers.add(lane)
            self.stalls += 1
