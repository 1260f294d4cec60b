# cython: infer_types=True
"""Serves the requests of all threads in the order of their times, and holds the threads up.

Threads are simulated in slices, one after the other, so a request waits here until every running
thread has passed its time. A stall at once puts off the rest of its thread's requests; the thread's
clock hears of it when it next runs. Within a slice it hears a stint late, so that a second host
thread can serve one stint while the caches run the next.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython import NULL, cast, pointer, sizeof
from cython.cimports.whymiss.simulate.bus.accounts import Transfer
from cython.cimports.whymiss.simulate.bus.source import due
from cython.cimports.whymiss.simulate.native import Runner, i64, rarely, status, u64
from cython.cimports.whymiss.simulate.runners import rise, sink
from numpy.typing import NDArray

from whymiss.machine import description
from whymiss.simulate.bus.controller import Controller
from whymiss.simulate.bus.requests import REQUEST, Cause
from whymiss.simulate.bus.source import Source
from whymiss.simulate.bus.usage import Usage
from whymiss.simulate.containers import Buffer
from whymiss.simulate.relay import Relay, Server

Listener = Callable[[NDArray[Any]], None]  # is given arrays of REQUEST, in order

BATCH = cython.declare(cython.const[u64], 1 << 16)
# More than a slice makes. A thread that lets so many pile up for each is taken to be blocked.
PATIENCE = cython.declare(cython.const[u64], 1 << 17)
FEW_REQUESTS = cython.declare(cython.const[u64], 128)  # not worth sending to another host core
STINT_TIME = 10_000  # nanoseconds that serving one takes, roughly


def allowances(machine: description.Machine) -> list[int]:
    """By cause: how long a request may take before its thread stalls.

    The machine's memory latency, which a thread's clock has for each demand, is taken to be that of
    a row hit on an idle channel. It is what a walk has to be charged, and what a prefetch can hide.
    """
    dram = machine.dram_or_default
    hit = dram.timing.cl + dram.timing.burst
    latency = round(machine.memory.latency * dram.hertz / machine.hertz)
    write = hit + latency + 2 * dram.write_queue * dram.timing.burst
    special = {Cause.DEMAND: hit, Cause.WALK: hit - latency}
    return [special.get(cause, write if cause & 1 else hit + latency) for cause in Cause]


class Arbiter(Server):
    def __init__(self, machine: description.Machine, listener: Listener | None) -> None:
        self.controller: Controller = Controller(machine.dram_or_default, machine.nodes)
        self.allowances: list[int]
        for cause, allowance in enumerate(allowances(machine)):
            self.allowances[cause] = allowance
        self.sources: set[Source] = set()  # those that are listed
        self.runner_memory: Buffer = Buffer()
        self.runners: pointer[Runner] = NULL  # the same, as a heap
        self.count: u64 = 0
        self.backlog: u64 = 0
        self.relay: Relay = Relay(0, STINT_TIME)  # a batch is whatever is waiting in the sources
        self.relay.has_cpus &= listener is None
        self.listener = listener
        self.batch_memory: Buffer = Buffer(BATCH * sizeof(Transfer))
        self.batch: pointer[Transfer] = NULL
        if listener is not None:
            self.batch = cast(pointer[Transfer], self.batch_memory.data)
        self.batched: u64 = 0

    def set_running(self, source: Source, is_running: bool, cycles: u64) -> None:
        source.is_running = is_running
        source.reach(cycles)
        if is_running and not source.is_listed:
            self.enlist(source)

    def usage(self, until: int) -> Usage:
        """Serves all that is waiting first."""
        self.run(0)
        if self.batched:
            self.deliver()
        return self.controller.usage(until)

    def settle(
        self,
        source: Source,
        requests: pointer[Transfer],
        count: u64,
        cycles: u64,
        may_lag: cython.bint,
    ) -> i64:
        """Takes what a thread has asked for up to this clock. Returns the cycles it has stalled."""
        self.relay.wait()
        source.spread(requests, count, cycles)
        source.add(requests, count)
        self.backlog += count
        if rarely(not source.is_listed):
            self.enlist(source)
        if not may_lag:
            self.relay.finish(self)
            return source.take_stall()
        stall = source.take_stall()
        if count < FEW_REQUESTS:
            self.run(PATIENCE)
        else:
            self.relay.submit(self)
        return stall

    def serve(self, batch: cython.p_void) -> status:
        return self.run(PATIENCE)

    def enlist(self, source: Source) -> status:
        size = (self.count + 1) * sizeof(Runner)
        self.runners = cast(pointer[Runner], self.runner_memory.reserve(size))
        self.sources.add(source)
        source.is_listed, source.skew = True, 0
        runner = self.runners + self.count
        runner.clock, runner.number = due(source), source.process << 32 | source.thread
        runner.thread = cast(cython.p_void, source)
        rise(self.runners, self.count)
        self.count += 1
        return 0

    def strike_leader(self) -> status:
        source: Source = cast(Source, self.runners.thread)
        source.is_listed = False
        self.sources.remove(source)
        self.count -= 1
        self.runners[0] = self.runners[self.count]
        sink(self.runners, self.count, 0)
        return 0

    def run(self, patience: u64) -> status:
        leader = self.runners
        while self.backlog:
            source = leader.thread
            time = due(cast(Source, source))
            if self.count > 1 and time != leader.clock:
                leader.clock = time
                sink(leader, self.count, 0)
            elif cast(Source, source).head != cast(Source, source).end:
                self.issue(cast(Source, source), time)
            elif cast(Source, source).is_running and self.backlog <= patience * self.count:
                break
            else:
                self.strike_leader()
        return 0

    def issue(self, source: Source, time: u64) -> status:
        request = source.head
        request.time = time
        end = self.controller.submit(request)
        source.skew += request.time - time
        stall: i64 = max(end - cast(i64, request.time) - self.allowances[request.cause], 0)
        source.slip += stall
        self.controller.account.stall += stall
        source.head += 1
        self.backlog -= 1
        if rarely(self.batch != NULL):
            self.batch[self.batched] = request[0]
            self.batched += 1
            if self.batched == BATCH:
                self.deliver()
        return 0

    def deliver(self) -> status:
        size, self.batched = self.batched * sizeof(Transfer), 0
        if self.listener is not None:
            self.listener(np.frombuffer(self.batch_memory.read(size), REQUEST))
        return 0
