# cython: infer_types=True
"""Runs a process's threads in the order of their clocks, a slice at a time.

The order of two accesses matters little unless they fight over a line, and long slices keep a
core's tags in the host's cache. So a thread's slices shrink when it meets contention, and grow
while it does not.
"""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.native import Runner, i64, u64

from whymiss.simulate.containers import Buffer
from whymiss.simulate.thread import Thread

# In accesses. A line stays with a core for a few of them, however many others want it.
SHORTEST_SLICE = cython.declare(cython.const[u64], 4)
FIRST_SLICE = cython.declare(cython.const[u64], 64)
LONGEST_SLICE = cython.declare(cython.const[u64], 32749)  # a prime, to fall out of step with loops


class Race:
    def __init__(self) -> None:
        self.now: u64 = 0  # the clock of the thread that last led
        self.threads: set[Thread] = set()
        self.memory: Buffer = Buffer()
        self.runners: pointer[Runner] = cast(pointer[Runner], self.memory.data)  # a heap
        self.count: u64 = 0

    def __len__(self) -> int:
        return self.count

    def __contains__(self, thread: Thread) -> bool:
        return thread in self.threads

    def enter(self, thread: Thread) -> None:
        if thread in self.threads:
            return
        self.runners = cast(pointer[Runner], self.memory.reserve((self.count + 1) * sizeof(Runner)))
        self.threads.add(thread)
        runner = self.runners + self.count
        runner.clock, runner.number = thread.cycles(), thread.number
        runner.thread = cast(cython.p_void, thread)
        self.count += 1
        for at in range(self.count):  # a rival's long slices would hide a fight with the newcomer
            self.runners[at].slice = FIRST_SLICE
        self.rise(self.count - 1)

    def leave(self, thread: Thread) -> None:
        for at in range(self.count):
            if self.runners[at].thread == cast(cython.p_void, thread):
                self.count -= 1
                self.runners[at] = self.runners[self.count]
                if at < self.count:
                    self.sink(at)
                    self.rise(at)
                self.threads.remove(thread)
                return

    def run(self, budget: i64) -> Thread | None:
        """Returns the leader once it can consume nothing, or None after about `budget` accesses."""
        if not self.count:
            return None
        with cython.nogil:
            is_stuck = self.advance(budget)
        return cast(Thread, self.runners.thread) if is_stuck else None

    def advance(self, budget: i64) -> i64:
        leader = self.runners
        while True:
            thread = leader.thread
            if leader.clock != cast(Thread, thread).cycles():  # it has run, or waited
                leader.clock = cast(Thread, thread).cycles()
                self.sink(0)
                continue
            self.now = max(self.now, leader.clock)
            if not cast(Thread, thread).can_advance():
                return True
            if budget <= 0:
                return False
            length: i64 = min(cast(i64, leader.slice), budget) if self.count > 1 else budget
            budget -= cast(Thread, thread).advance(length)
            if cast(Thread, thread).met_contention():
                leader.slice = max(leader.slice // 4, SHORTEST_SLICE)
            else:
                leader.slice = min(leader.slice + leader.slice // 2, LONGEST_SLICE)

    def rise(self, at: u64) -> None:
        runners = self.runners
        while at and precedes(runners + at, runners + (at - 1) // 2):
            parent = (at - 1) // 2
            runners[at], runners[parent] = runners[parent], runners[at]
            at = parent

    def sink(self, at: u64) -> None:
        runners = self.runners
        while 2 * at + 1 < self.count:
            child: u64 = 2 * at + 1
            child += child + 1 < self.count and precedes(runners + child + 1, runners + child)
            if not precedes(runners + child, runners + at):
                return
            runners[at], runners[child] = runners[child], runners[at]
            at = child


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def precedes(one: pointer[Runner], other: pointer[Runner]) -> cython.bint:
    return one.clock < other.clock if one.clock != other.clock else one.number < other.number
