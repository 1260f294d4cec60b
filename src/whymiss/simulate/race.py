# cython: infer_types=True
"""Runs a process's threads in the order of their clocks, a slice at a time.

The order of two accesses matters little unless they fight over a line, and long slices keep a
core's tags in the host's cache. So a thread's slices shrink when it meets contention, and grow
while it does not.

Records come in windows whose ends follow the host's timing. A slice goes on across them, and across
budgets, so that the order depends on the records alone.
"""

from __future__ import annotations

import cython
from cython import cast, pointer, sizeof
from cython.cimports.whymiss.simulate.native import CONTROL, KINDS, Runner, i64, u64
from cython.cimports.whymiss.simulate.runners import rise, sink

from whymiss.simulate.containers import Buffer
from whymiss.simulate.thread import Thread

# In accesses. A line stays with a core for a few of them, however many others want it.
SHORTEST_SLICE = cython.declare(cython.const[u64], 4)
FIRST_SLICE = cython.declare(cython.const[u64], 64)
LONGEST_SLICE = cython.declare(cython.const[u64], 32749)  # a prime, to fall out of step with loops


class Race:
    def __init__(self) -> None:
        self.now: u64 = 0  # the clock of the thread that last led
        self.front: u64 = 0  # and its standing, which is its clock unless it has been held up
        self.threads: set[Thread] = set()
        self.memory: Buffer = Buffer()
        self.runners: pointer[Runner] = cast(pointer[Runner], self.memory.data)  # a heap
        self.count: u64 = 0
        self.left: i64 = 0  # accesses of the leader's slice; 0 between slices

    def __len__(self) -> int:
        return self.count

    def __contains__(self, thread: Thread) -> bool:
        return thread in self.threads

    def enter(self, thread: Thread) -> None:
        if thread in self.threads:
            return
        self.end_slice()
        self.runners = cast(pointer[Runner], self.memory.reserve((self.count + 1) * sizeof(Runner)))
        self.threads.add(thread)
        thread.set_running(True)
        runner = self.runners + self.count
        runner.clock, runner.number = standing(thread), thread.number
        runner.thread = cast(cython.p_void, thread)
        self.count += 1
        for at in range(self.count):  # a rival's long slices would hide a fight with the newcomer
            self.runners[at].slice = FIRST_SLICE
        rise(self.runners, self.count - 1)

    def bring_up(self, thread: Thread) -> None:
        """For one that was kept out while its clock stood still, and would now run alone."""
        if standing(thread) < self.front:
            self.set_delay(thread, self.front - thread.cycles())

    def set_delay(self, thread: Thread, cycles: u64) -> None:
        """Orders it as if its clock were that much later."""
        if cycles != thread.delay:
            self.leave(thread)
            thread.delay = cycles
            self.enter(thread)

    def leave(self, thread: Thread) -> None:
        self.end_slice()
        for at in range(self.count):
            if self.runners[at].thread == cast(cython.p_void, thread):
                self.count -= 1
                self.runners[at] = self.runners[self.count]
                if at < self.count:
                    sink(self.runners, self.count, at)
                    rise(self.runners, at)
                self.threads.remove(thread)
                thread.set_running(False)
                return

    def run(self, budget: i64) -> Thread | None:
        """Returns the leader once it can consume nothing, or None after about `budget` accesses.

        At a CONTROL record it has the lowest clock. At a window's end it may be in mid-slice.
        """
        if not self.count:
            return None
        with cython.nogil:
            is_stuck = self.advance(budget)
        return cast(Thread, self.runners.thread) if is_stuck else None

    def end_slice(self) -> bool:
        """For when the leader is to do something in its turn. Says whether it was in a slice."""
        if not self.left:
            return False
        self.close_slice()
        return True

    def advance(self, budget: i64) -> i64:
        leader = self.runners
        while True:
            thread = leader.thread
            if not self.left:
                if leader.clock != standing(cast(Thread, thread)):  # it has run, or waited
                    leader.clock = standing(cast(Thread, thread))
                    sink(self.runners, self.count, 0)
                    continue
                self.front = max(self.front, leader.clock)
                self.now = max(self.now, leader.clock - cast(Thread, thread).delay)
            if not cast(Thread, thread).can_advance():
                if not self.left or not is_at_control(cast(Thread, thread)):
                    return True
                self.close_slice()
                continue
            if budget <= 0:
                return False
            if self.count == 1:
                budget -= cast(Thread, thread).advance(budget)
                continue
            self.left = self.left or leader.slice
            done = cast(Thread, thread).advance(min(self.left, budget))
            budget -= done
            self.left -= done
            if self.left <= 0:
                self.close_slice()

    def close_slice(self) -> None:
        leader, self.left = self.runners, 0
        if cast(Thread, leader.thread).met_contention():
            leader.slice = max(leader.slice // 4, SHORTEST_SLICE)
        else:
            leader.slice = min(leader.slice + leader.slice // 2, LONGEST_SLICE)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def standing(thread: Thread) -> u64:
    return thread.cycles() + thread.delay


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_at_control(thread: Thread) -> cython.bint:
    return thread.record != thread.end and thread.record.tag % KINDS == CONTROL
