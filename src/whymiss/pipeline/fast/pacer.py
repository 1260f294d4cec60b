"""Decides when a burst begins, when it is warm and when it ends.

Bursts are measured in whymiss's own CPU time, which stands still while the program sleeps.
"""

import math
import random
import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from whymiss.pipeline.fast.books import Window


class Pace(NamedTuple):
    start: float = 0.6  # seconds that are simulated before anything is skipped
    duty: float = 0.45  # seconds of bursts for each second of gaps
    savings: float = 0.4  # seconds of bursts that need not be earned first
    accesses: int = 2_000_000  # that a burst measures at least
    longest: float = 0.25  # seconds of a warm-up, and of what follows it
    doubling: float = 20  # seconds of a run after which bursts grow with it, so that they stay few


PACE = Pace()
START_WINDOWS = 4
WARM_SHARE = 0.2  # of Pace.accesses: enough for the inner caches and the TLBs
GLANCE = 0.002  # seconds
LOOKS = 16  # at the progress of a gap, at least
UNKNOWN_SHARE = 0.3  # of that progress: if bursts have not seen so much of it, the next is due


class Progress(NamedTuple):
    executions: float  # of all witnesses
    unknown: float  # of those that bursts have hardly seen


class Paced(Protocol):
    @property
    def accesses(self) -> int: ...

    def fills(self) -> list[float]:
        """How often each instance of the last cache has been filled so far."""

    def progress(self) -> Progress:
        """Since the last call."""

    def must_simulate(self) -> bool:
        """Whether, since the last call, the program did what cannot be followed in a gap."""

    def begin_gap(self) -> None: ...

    def begin_burst(self) -> None: ...

    def end_window(self, window: Window) -> None: ...


class Pacer:
    def __init__(self, run: Paced, pace: Pace) -> None:
        self._run, self._pace = run, pace
        self._chance = random.Random(0)
        self._began = self._due = time.monotonic()
        self._credit = pace.savings
        self._cost = 0.0  # seconds of a burst, lately
        self._skipped = 0.0  # seconds of all gaps
        self._speed = 0.0  # executions a second in the last gap
        self._fill_rate = 0.0  # fills of the last cache a second, in the last burst
        self._burst, self._is_warm_up, self._staleness = 1 - START_WINDOWS, False, 0.0
        self._steps = self._alternate()

    def glance(self) -> None:
        if (now := time.monotonic()) >= self._due:
            wait = next(self._steps)
            self._due = now + max(wait, GLANCE)

    def end_window(self) -> None:
        ended = time.monotonic() - self._began
        self._run.end_window(Window(self._burst, self._is_warm_up, self._staleness, ended))

    def _alternate(self) -> Iterator[float]:
        """Yields the seconds until its next step."""
        while self._burst <= 0:
            yield from self._simulate(math.inf, self._pace.start / START_WINDOWS)
            self.end_window()
            self._burst += 1
        while True:
            yield from self._skip()
            began = time.thread_time()
            yield from self._sample()
            cost = time.thread_time() - began
            self._credit = max(self._credit - cost, -self._pace.savings)
            self._cost = (self._cost + cost) / 2
            self._burst += 1

    def _simulate(self, accesses: float, seconds: float) -> Iterator[float]:
        """Until either is reached. Naps cost a little time too, which must not count."""
        run = self._run
        goal, spent = run.accesses + accesses, 0.0
        while run.accesses < goal and spent < seconds:
            before, began = run.accesses, time.thread_time()
            yield 0
            spent += (time.thread_time() - began) * (run.accesses > before)

    def _skip(self) -> Iterator[float]:
        """A gap ends by the program's progress: by the clock, slow code would get most bursts.

        Its length is drawn at random, so that no period of the program is in step with it.
        """
        run, pace = self._run, self._pace
        earning = max(self._cost - self._credit / 2, self._cost / 2) / pace.duty
        seconds = min(earning, self._skipped) if self._credit > 0 else earning
        seconds = max(seconds, 2 * GLANCE) * self._chance.uniform(0.5, 1.5)
        goal, done, passed = self._speed * seconds or math.inf, 0.0, 0.0
        run.begin_gap()
        began = time.monotonic()
        while passed < seconds / 3 or (done < goal and passed < 2 * seconds):
            yield seconds / LOOKS
            progress = run.progress()
            done, passed = done + progress.executions, time.monotonic() - began
            is_new = progress.unknown > UNKNOWN_SHARE * progress.executions
            if run.must_simulate() or (is_new and self._credit + pace.duty * passed > 0):
                break
        self._speed = done / passed
        self._skipped += passed
        self._credit = min(self._credit + pace.duty * passed, pace.savings + self._cost)

    def _sample(self) -> Iterator[float]:
        run, pace = self._run, self._pace
        scale = max(1, self._skipped / pace.doubling)
        accesses, longest = pace.accesses * scale, pace.longest * scale
        run.begin_burst()
        self._is_warm_up, before = True, run.accesses
        yield from self._warm_up(WARM_SHARE * accesses, longest)
        self.end_window()

        self._is_warm_up, fills, began = False, run.fills(), time.thread_time()
        accesses = max(accesses, (run.accesses - before) / 2)
        yield from self._simulate(accesses, longest)
        while run.must_simulate():
            yield from self._simulate(accesses, longest)
        self._fill_rate = _turnover(fills, run.fills()) / (time.thread_time() - began)
        self.end_window()

    def _warm_up(self, accesses: float, longest: float) -> Iterator[float]:
        """The last cache is as the last burst left it, which is right if little is replaced.

        Otherwise all its lines must be new before it can be trusted.
        """
        fills, began = self._run.fills(), time.thread_time()
        self._staleness = 1
        while True:
            yield from self._simulate(accesses, longest / 4)
            filled, spent = _turnover(fills, self._run.fills()), time.thread_time() - began
            self._staleness = max(1 - filled, 0)
            is_worth_it = max(self._fill_rate, filled / spent) * longest > 1 / 2
            if filled >= 1 or spent >= longest or not is_worth_it:
                return


def _turnover(before: list[float], after: list[float]) -> float:
    """The mean over the caches, in which one that is idle has no say."""
    fills = [new - old for new, old in zip(after, before + [0] * len(after), strict=False)]
    return sum(each * each for each in fills) / (sum(fills) or 1)
