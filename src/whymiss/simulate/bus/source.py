# cython: infer_types=True
"""One thread's requests on their way to the bus."""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.libc.string import memmove
from cython.cimports.whymiss.simulate.bus.accounts import DEMAND, Transfer
from cython.cimports.whymiss.simulate.native import p_u8, status, u64
from cython.cimports.whymiss.simulate.threads import copy_over

from whymiss.machine import description
from whymiss.simulate.containers import Buffer
from whymiss.simulate.space import AddressSpace


class Source:
    """`cycles` are the thread's. Other times are in the DRAM's cycles, as if it never held it up.

    A request arrives later than its own time by the `slip`, the sum of the thread's stalls,
    and by the `skew`, by which its clock was found to be behind the bus's.
    """

    def __init__(
        self, machine: description.Machine, space: AddressSpace, process: int, thread: int
    ) -> None:
        self.space: AddressSpace = space
        self.process: u64 = process
        self.thread: u64 = thread
        self.ratio: float = machine.dram_or_default.hertz / machine.hertz
        self.latency: u64 = round(machine.memory.latency * self.ratio)
        self.memory: Buffer = Buffer()
        self.head: pointer[Transfer] = cast(pointer[Transfer], self.memory.data)
        self.end: pointer[Transfer] = self.head
        self.limit: pointer[Transfer] = self.head
        self.clock: u64 = 0
        self.slip: u64 = 0
        self.skew: u64 = 0
        self.charged: u64 = 0  # the cycles of its slip that the thread's clock has
        self.is_running: cython.bint = False  # so that it may yet make a request at its clock
        self.is_listed: cython.bint = False  # by the arbiter

    def add(self, requests: pointer[Transfer], count: u64) -> status:
        if count > cast(u64, self.limit - self.end):
            waiting: u64 = self.end - self.head
            memmove(self.memory.data, self.head, waiting * sizeof(Transfer))
            data: p_u8 = self.memory.reserve(2 * (waiting + count) * sizeof(Transfer))
            self.head = cast(pointer[Transfer], data)
            self.end = self.head + waiting
            self.limit = self.head + self.memory.size // sizeof(Transfer)
        copy_over(self.end, requests, count * sizeof(Transfer))
        self.end += count
        return 0

    def reach(self, cycles: u64) -> None:
        self.clock = max(self.clock, cast(u64, (cycles - self.charged) * self.ratio))

    def spread(self, request: pointer[Transfer], count: u64, cycles: u64) -> None:
        """Times the requests that were made since the last clock.

        The caches do not keep the time of each miss. So a demand is followed by the memory's
        latency, and the rest of the time is dealt evenly.
        """
        start, end = self.clock, request + count
        self.reach(cycles)
        if not count:
            return
        demands: u64 = 0
        for index in range(count):
            demands += request[index].cause == DEMAND
        span: u64 = self.clock - start
        wait: u64 = min(self.latency, span // max(demands, cast(u64, 1)))
        step: u64 = (span - wait * demands << 16) // count
        time: u64 = 0  # these two are in 65536ths
        while request != end:
            request.time = start + (time >> 16)
            time += step + (wait << 16 if request.cause == DEMAND else 0)
            request += 1

    def take_stall(self) -> u64:
        """The cycles that the thread's clock has yet to be given."""
        stall: u64 = cast(u64, self.slip / self.ratio) - self.charged
        self.charged += stall
        return stall
