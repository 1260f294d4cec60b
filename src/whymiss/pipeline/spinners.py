"""Watches the memory that spinning threads wait on."""

import ctypes
import time
from collections import defaultdict
from collections.abc import Iterator
from struct import Struct

from whymiss.capture.layout import Polled
from whymiss.capture.memory import ProcessMemory
from whymiss.pipeline.lane import Lane

POLLED = Struct("<QQ")
# A spin may also end by a count, the time or a signal, so spinners are let go on now and then: at
# length when nothing else runs, and otherwise for a moment.
IDLE_PATIENCE, BUSY_PATIENCE = 0.002, 0.1  # seconds for each spinner
FEWEST_SPINS, MOST_SPINS = 1 << 8, 1 << 16


class Spinners:
    def __init__(self, memory: ProcessMemory) -> None:
        self._memory = memory
        self._words: dict[Lane, set[tuple[int, int]]] = {}
        self._waiters: defaultdict[tuple[int, int], set[Lane]] = defaultdict(set)
        self._last_release = self._last_busy = time.monotonic()
        self._spins = FEWEST_SPINS

    def __bool__(self) -> bool:
        return bool(self._words)

    def add(self, lane: Lane) -> None:
        """For a thread whose SPIN request stands."""
        if not self._words:
            self._last_release = time.monotonic()
        if lane not in self._words:
            address, count, *_ = lane.ring.channel.arguments
            table = self._memory.read(address, count * ctypes.sizeof(Polled))
            self._words[lane] = set(POLLED.iter_unpack(table))
            for word in self._words[lane]:
                self._waiters[word].add(lane)

    def discard(self, lane: Lane) -> None:
        for word in self._words.pop(lane, ()):
            self._waiters[word].remove(lane)
            if not self._waiters[word]:
                del self._waiters[word]

    def wake_changed(self) -> Iterator[Lane]:
        values = self._memory.read_words([address for address, _ in self._waiters])
        watched = zip(self._waiters.items(), values, strict=True)
        changed = [lanes for ((_, seen), lanes), value in watched if value != seen]
        for lane in sorted(set().union(*changed), key=lambda lane: lane.info.thread):
            self.discard(lane)
            lane.ring.answer(0)
            yield lane

    def release_if_due(self, is_idle: bool) -> None:
        now, count = time.monotonic(), len(self._words)
        if not is_idle:
            self._last_busy, self._spins = now, FEWEST_SPINS
        if is_idle and now - max(self._last_busy, self._last_release) > count * IDLE_PATIENCE:
            spins, self._spins = self._spins, min(2 * self._spins, MOST_SPINS)
        elif now - self._last_release > count * BUSY_PATIENCE:
            spins = 1
        else:
            return
        self._last_release = now
        for lane in list(self._words):
            self.discard(lane)
            lane.ring.answer(spins)
