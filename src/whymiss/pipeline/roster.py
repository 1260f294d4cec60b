"""The threads of one process, and which of them are in the race.

A thread that blocks or spins leaves the race, and comes back at the time that the race has reached.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic

from whymiss.pipeline.lane import AnyTape, Lane
from whymiss.simulate import Race, Thread


class Roster(ABC, Generic[AnyTape]):
    def __init__(self) -> None:
        self.lanes: dict[int, Lane[AnyTape]] = {}  # by the number of their ring
        self.stalls = 0  # times that a thread was left behind for sending nothing
        # These two consume the CONTROL record at the ring's tail.
        self.on_start: Callable[[AnyTape], None]
        self.on_control: Callable[[Lane[AnyTape]], None]
        self.on_leave: Callable[[Lane[AnyTape]], None] = lambda lane: None
        self.on_change: Callable[[Lane[AnyTape]], None] = lambda lane: None  # of is_racing
        self.on_turn: Callable[[Lane[AnyTape]], None] = lambda lane: None  # before it is granted
        self.steerings: list[Callable[[], None]] = []  # see Model
        self._race = Race()
        self._by_thread: dict[Thread, Lane[AnyTape]] = {}

    @property
    def now(self) -> int:
        return self._race.now

    def disband(self) -> None:
        """Its listeners refer to it in turn. That would keep its threads' large tables alive."""
        del self.on_start, self.on_control, self.on_leave, self.on_change, self.on_turn

    def lane_of(self, thread: Thread) -> Lane[AnyTape]:
        return self._by_thread[thread]

    def add(self, lane: Lane[AnyTape]) -> None:
        self.lanes[lane.ring.number] = self._by_thread[lane.thread] = lane
        lane.thread.wait_until(self.now)
        lane.info.start = lane.idle_since = lane.thread.clock
        self.rejoin(lane)

    def remove(self, lane: Lane[AnyTape]) -> None:
        self.leave(lane)
        del self.lanes[lane.ring.number], self._by_thread[lane.thread]

    def leave(self, lane: Lane[AnyTape]) -> None:
        if lane.is_racing:
            if not lane.has_been_idle:
                lane.idle_since = lane.thread.clock
            lane.is_racing = False
            lane.absences += 1
            self._race.leave(lane.thread)
            self.on_change(lane)
            self.on_leave(lane)

    def rejoin(self, lane: Lane[AnyTape]) -> None:
        if not lane.is_racing:
            lane.is_racing = True
            lane.info.waited += max(self.now - lane.thread.clock, 0)
            lane.thread.wait_until(self.now)
            lane.accesses_at_return = lane.thread.accesses
            self._race.enter(lane.thread)
            self.on_change(lane)

    @abstractmethod
    def may_block(self, lane: Lane[AnyTape]) -> None:
        """The thread has said that it may block before its next record."""

    @abstractmethod
    def finish(self) -> None:
        """Runs all that is left, when the process has ended."""
