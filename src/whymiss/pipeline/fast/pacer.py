"""Decides when a burst begins, when it is warm and when it ends.

Bursts are measured in the simulator's CPU time, which stands still while the program sleeps or is
translated. They are paid for in all of whymiss's.
"""

import itertools
import math
import random
import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from whymiss.pipeline.fast.books import Role, Window


class Pace(NamedTuple):
    start: float = 0.5  # seconds that are simulated before anything is skipped
    duty: float = 0.33  # seconds of bursts for each second of gaps
    savings: float = 0.4  # seconds of bursts that need not be earned first
    accesses: int = 2_000_000  # that a burst measures at least
    longest: float = 0.25  # seconds of a warm-up, and of what follows it
    glimpses: float = 300  # in a second of a gap
    doubling: int = 24  # bursts, after which all are twice as long, so that they stay few


PACE = Pace()
START_WINDOWS = 4
WARM_SHARE = 0.2  # of Pace.accesses: enough for the inner caches and the TLBs
GLANCE = 0.002  # seconds
SHORTEST_PERIOD = 100_000  # executions between glimpses, each of which has thousands of accesses
SLOT = 4  # the time from one burst of a rank to the next, in Pace.longest
LOOKS = 16  # at the progress of a gap, at least
UNKNOWN_SHARE = 0.3  # of that progress: if bursts have not seen so much of it, the next is due
PASSES = 2  # of the last cache's size through it, which renew it as well as one of fills does

Flows = list[tuple[float, float]]  # see Simulator.last_cache_flows


class Progress(NamedTuple):
    executions: float  # of all witnesses
    unknown: float  # of those that bursts have hardly seen
    seconds: float  # in which the program ran, and neither slept nor waited for a CPU


class Paced(Protocol):
    seconds: float  # that the simulator has worked

    @property
    def accesses(self) -> int: ...

    def flows(self) -> Flows: ...

    def progress(self) -> Progress:
        """Since the last call."""

    def must_simulate(self) -> bool:
        """Whether, since the last call, the program did what cannot be followed in a gap."""

    def begin_gap(self) -> None: ...

    def begin_burst(self) -> None: ...

    def set_glimpses(self, period: int) -> None:
        """In executions of each witness; 0 for none."""

    def begin_window(self, role: Role) -> None: ...

    def end_window(self, window: Window) -> None: ...


class Pacer:
    def __init__(self, run: Paced, pace: Pace, has_peers: bool) -> None:
        """Peers are the other ranks of an MPI job."""
        self._run, self._pace, self._has_peers = run, pace, has_peers
        self._chance = random.Random(0)
        self._began = self._due = time.monotonic()
        self._credit = pace.savings
        self._cost = 0.0  # seconds of a burst, lately
        self._skipped = 0.0  # seconds of all gaps
        self._speed = 0.0  # executions a second in the last gap
        self._fill_rate = 0.0  # renewals of the last cache a second, in the last burst
        self._burst, self._role, self._staleness = 1 - START_WINDOWS, Role.MEASURED, 0.0
        self._steps = self._alternate()

    def glance(self) -> None:
        if (now := time.monotonic()) >= self._due:
            wait = next(self._steps)
            self._due = now + max(wait, GLANCE)

    def end_window(self) -> None:
        ended = time.monotonic() - self._began
        self._run.end_window(Window(self._burst, self._role, self._staleness, ended))

    def _turn_to(self, role: Role) -> None:
        self.end_window()
        self._role = role
        self._run.begin_window(role)

    def _alternate(self) -> Iterator[float]:
        """Yields the seconds until its next step."""
        while True:
            yield from self._simulate(math.inf, self._pace.start / START_WINDOWS)
            if not self._burst:
                break
            self.end_window()
            self._burst += 1
        yield from self._wind_down()
        while True:
            yield from self._skip_with_peers() if self._has_peers else self._skip()
            began = time.thread_time()
            yield from self._sample()
            yield from self._wind_down()
            cost = time.thread_time() - began
            self._credit = max(self._credit - cost, -self._pace.savings)
            self._cost = (self._cost + cost) / 2

    def _wind_down(self) -> Iterator[float]:
        """The program is ahead of the simulator, and what it has recorded belongs to the burst."""
        run, before = self._run, -1
        run.begin_gap()
        while before < (before := run.accesses):
            yield 0
        self._turn_to(Role.GLIMPSES)
        self._burst += 1

    def _simulate(self, accesses: float, seconds: float) -> Iterator[float]:
        """Until either is reached."""
        run = self._run
        goal, ends = run.accesses + accesses, run.seconds + seconds
        while run.accesses < goal and run.seconds < ends:
            yield 0

    def _skip(self) -> Iterator[float]:
        """A gap ends by the program's progress: by the clock, slow code would get most bursts.

        Its length is drawn at random, so that no period of the program is in step with it.
        """
        run, pace = self._run, self._pace
        earning = max(self._cost - self._credit / 2, self._cost / 2) / pace.duty
        seconds = min(earning, self._skipped) if self._credit > 0 else earning
        seconds = max(seconds, 2 * GLANCE) * self._chance.uniform(0.5, 1.5)
        goal, done, passed = self._speed * seconds or math.inf, 0.0, 0.0
        worked = time.thread_time()
        run.progress()
        self._set_glimpses(self._speed)
        while passed < seconds / 3 or (done < goal and passed < 2 * seconds):
            yield seconds / LOOKS
            progress = run.progress()
            done, passed = done + progress.executions, passed + progress.seconds
            is_new = progress.unknown > UNKNOWN_SHARE * progress.executions
            if run.must_simulate() or (is_new and self._credit + pace.duty * passed > 0):
                break
        run.set_glimpses(0)
        self._speed = done / max(passed, GLANCE)
        self._skipped += passed
        free = max(passed - (time.thread_time() - worked) / 2, 0)  # of translation and glimpses
        self._credit = min(self._credit + pace.duty * free, pace.savings + self._cost)

    def _skip_with_peers(self) -> Iterator[float]:
        """A rank in a burst holds the others up, so all begin theirs at the same time of day."""
        run, began, done = self._run, time.monotonic(), 0.0
        slot = SLOT * self._pace.longest
        ends = next_meeting(time.time() + slot / 8, slot, int(self._scale)) - time.time() + began
        run.progress()
        self._set_glimpses(self._speed)
        while (now := time.monotonic()) < ends and not run.must_simulate():
            yield min(ends - now, slot / LOOKS)
            done += run.progress().executions
            if not self._speed:
                self._set_glimpses(done / (time.monotonic() - began))
        run.set_glimpses(0)
        self._speed = done / (time.monotonic() - began)

    def _set_glimpses(self, speed: float) -> None:
        """Within a gap the period should stay put, or slow code would get more than its share."""
        period = max(int(speed * self._scale / self._pace.glimpses), SHORTEST_PERIOD)
        self._run.set_glimpses(period)

    @property
    def _scale(self) -> float:
        return max(1.0, math.pow(2, self._burst / self._pace.doubling - 1))

    def _sample(self) -> Iterator[float]:
        run, pace = self._run, self._pace
        accesses, longest = pace.accesses * self._scale, pace.longest * self._scale
        self._turn_to(Role.WARM_UP)
        run.begin_burst()
        before = run.accesses
        yield from self._warm_up(WARM_SHARE * accesses, longest)

        self._turn_to(Role.MEASURED)
        flows, began = run.flows(), run.seconds
        accesses = max(accesses, (run.accesses - before) / 2)
        yield from self._simulate(accesses, longest)
        while run.must_simulate():
            yield from self._simulate(accesses, longest)
        self._fill_rate = _turnover(flows, run.flows()) / (run.seconds - began or 1)

    def _warm_up(self, accesses: float, longest: float) -> Iterator[float]:
        """The last cache is as the last burst left it, which is right if it is little used.

        Otherwise it must be renewed before it can be trusted.
        """
        flows, began = self._run.flows(), self._run.seconds
        self._staleness = 1
        while True:
            yield from self._simulate(accesses, longest / 4)
            filled, spent = _turnover(flows, self._run.flows()), self._run.seconds - began
            self._staleness = max(1 - filled, 0)
            is_worth_it = max(self._fill_rate, filled / (spent or 1)) * longest > 1 / 2
            if filled >= 1 or spent >= longest or not is_worth_it:
                return


def next_meeting(now: float, slot: float, spacing: int) -> float:
    """Each slot has one, at a random place. Those of a wider spacing are among the others'."""
    step = 1 << spacing.bit_length() - 1
    for number in itertools.count(int(now / slot) // step * step, step):
        if (meeting := slot * (number + random.Random(number).random() / 2)) > now:
            break
    return meeting


def _turnover(before: Flows, after: Flows) -> float:
    """How far the caches have been renewed: a mean in which one that is idle has no say.

    Stale lines that hit cause no fills, so a sweep may seem to fit until it has come round.
    """
    pairs = itertools.zip_longest(before, after, fillvalue=(0, 0))
    shares = [max(new[0] - old[0], (new[1] - old[1]) / PASSES) for old, new in pairs]
    return sum(share * share for share in shares) / (sum(shares) or 1)
