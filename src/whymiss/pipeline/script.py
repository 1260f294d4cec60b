"""Runs the threads of one recorded process.

They race by the clocks of the model at hand, but act on CONTROL records in the recorded order.
One that was held up for that goes on level with the others, though its clock shows no wait.
"""

from collections import Counter
from collections.abc import Callable

from whymiss.events.records import Control
from whymiss.pipeline.lane import Lane
from whymiss.pipeline.roster import Roster
from whymiss.trace.codec.damage import damage
from whymiss.trace.reel import Reel

BUDGET = 4 << 20  # accesses between two reports of progress
STEERED_BUDGET = 2048  # which also ends a slice, so that all threads keep near the present
LEAD = 8  # buffers decoded ahead, to last while the other core decompresses a chunk


class Script(Roster[Reel]):
    def __init__(self, tick: Callable[[int], None], budget: int = BUDGET) -> None:
        """`tick` is told the time, at least once in `budget` accesses."""
        super().__init__()
        self.on_fork: Callable[[Lane[Reel], int], None]
        self._tick, self._budget = tick, budget
        self._reels: dict[int, Reel] = {}
        self._paces: Counter[int] = Counter()  # by ring: marks passed before they were due
        self._starved: set[Lane[Reel]] = set()  # left out of the race for want of records

    def supply(self, ring: int, records: bytes) -> None:
        if ring not in self._reels:
            self._reels[ring] = Reel(ring)
        self._reels[ring].lead = max(LEAD // len(self._reels), 1)
        self._reels[ring].supply(records)
        if (lane := self.lanes.get(ring)) in self._starved:
            self._starved.remove(lane)
            self._resume(lane)

    def take_turn(self, ring: int, is_patient: bool) -> bool:
        """Acts on the ring's next CONTROL record. False if that must wait for more records."""
        lane = self.lanes.get(ring)
        if lane and not self.run(is_patient, until=lane):
            return False
        if self._paces[ring]:
            self._paces[ring] -= 1
            return True
        reel = self._reels.get(ring)
        control = reel.control() if reel and reel.available() else None
        if not reel or not control or not (lane or control in (Control.START, Control.LEAVE)):
            raise damage("its journal does not match its records")
        if lane:
            lane.thread.supply(reel.address, 0)
            self._act(lane, control)
            self._resume(lane)
        elif control == Control.START:
            self.on_start(reel)
        else:
            reel.take()  # of a thread that has ended
        return True

    def _act(self, lane: Lane[Reel], control: int) -> None:
        match control:
            case Control.PACE:
                lane.ring.take()
            case Control.LEAVE:
                lane.ring.take()
                self.leave(lane)
            case Control.REJOIN:
                lane.ring.take()
                self.rejoin(lane)
            case Control.FORK:
                self.on_fork(lane, lane.ring.take())
            case _:
                self.on_control(lane)

    def _resume(self, lane: Lane[Reel]) -> None:
        if lane.is_racing:
            self._race.enter(lane.thread)
            self._race.bring_up(lane.thread)

    def rejoin(self, lane: Lane[Reel]) -> None:
        if not lane.is_racing:
            super().rejoin(lane)
            self._race.set_delay(lane.thread, self._race.front - self.now)

    def run(self, is_patient: bool, until: Lane[Reel] | None = None) -> bool:
        """Until that thread reaches a CONTROL record, or else all do.

        If patient, it gives up when the leader runs out of records, as the rest would run on alone.
        """
        race = self._race
        while len(race) and not (until and self._has_arrived(until)):
            thread = race.run(STEERED_BUDGET if self.steerings else self._budget)
            for steer in self.steerings:
                steer()
            if self.steerings and thread is None:
                race.end_slice()
            self._tick(race.now)
            if thread is None:
                continue
            lane = self._by_thread[thread]
            reel = lane.ring
            reel.consume(thread.take_consumed())
            while reel.available() and reel.control() == Control.PACE:
                reel.take()
                self._paces[reel.number] += 1
            count = reel.available()
            thread.supply(reel.address, count)
            if race.run(0) is not thread:
                continue
            if not count or not reel.control():
                if is_patient:
                    return False
                self._starved.add(lane)
            elif lane is until:
                break
            race.leave(thread)
        return True

    def _has_arrived(self, lane: Lane[Reel]) -> bool:
        return self._paces[lane.ring.number] > 0 or lane.thread not in self._race

    def may_block(self, lane: Lane[Reel]) -> None:
        """If it did, a LEAVE mark follows."""

    def finish(self) -> None:
        self.run(is_patient=False)
