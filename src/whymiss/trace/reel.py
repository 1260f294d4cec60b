"""Reads a thread's records back out of their compressed pieces."""

import ctypes
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache

from whymiss.events.records import MAX_REPEATED, RECORD_SIZE
from whymiss.events.tape import Tape
from whymiss.trace.codec import Decoder
from whymiss.trace.codec.damage import damage

BEHIND = 2 * MAX_REPEATED  # records that a REPEAT may refer to
LOW_WATER = 64  # more than any group of records
HEADROOM = BEHIND + LOW_WATER
# Most threads of a crowd do little, so buffers start small.
SMALLEST, LARGEST = 1 << 9, 1 << 16  # records


@cache
def _reader(pid: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(1)


class _Buffer:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._memory = ctypes.create_string_buffer((HEADROOM + capacity) * RECORD_SIZE)
        self.start = ctypes.addressof(self._memory) + HEADROOM * RECORD_SIZE


class Reel(Tape):
    """While one buffer is simulated, another core decodes into the next ones."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.lead = 1  # how many buffers may be decoded ahead
        self._decoder = Decoder()
        self._current = _Buffer(0)
        self._spares: list[_Buffer] = []
        self._capacity = SMALLEST
        self._tail = self._current.start
        self._count = 0
        self._ahead: deque[tuple[_Buffer, Future[int]]] = deque()
        self._is_dry = True

    def supply(self, records: bytes) -> None:
        wait([reading for _, reading in self._ahead])
        self._decoder.supply(records)
        self._is_dry = False

    def available(self) -> int:
        while self._count < LOW_WATER and not self._is_dry:
            self._refill()
        return self._count

    @property
    def address(self) -> int:
        return self._tail

    def peek(self) -> tuple[int, int]:
        if not self.available():
            raise damage("a record lacks its arguments")
        return super().peek()

    def consume(self, count: int) -> None:
        self._tail += count * RECORD_SIZE
        self._count -= count

    def _refill(self) -> None:
        fresh, reading = self._ahead.popleft() if self._ahead else (self._take_spare(), None)
        count = reading.result() if reading else self._decoder.read(fresh.start, fresh.capacity)
        if not count:
            self._spares.append(fresh)
            self._is_dry = not reading  # more may have been supplied since it looked
            return
        tail, behind = fresh.start - self._count * RECORD_SIZE, BEHIND * RECORD_SIZE
        ctypes.memmove(tail - behind, self._tail - behind, behind + self._count * RECORD_SIZE)
        self._tail, self._count = tail, self._count + count
        self._spares.append(self._current)
        self._current = fresh

        if count == self._capacity:
            self._capacity = min(4 * count, LARGEST)
        while count == LARGEST and len(self._ahead) < self.lead:
            spare = self._take_spare()
            reading = _reader(os.getpid()).submit(self._decoder.read, spare.start, LARGEST)
            self._ahead.append((spare, reading))

    def _take_spare(self) -> _Buffer:
        self._spares = [spare for spare in self._spares if spare.capacity == self._capacity]
        return self._spares.pop() if self._spares else _Buffer(self._capacity)
