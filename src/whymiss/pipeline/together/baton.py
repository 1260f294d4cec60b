"""Lets programs run one at a time, in the order of their clocks.

A player cannot be suspended half way through a chunk, so each has a thread to wait in.
"""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

# Is given what to call now and then with its clock. That returns when it is next the earliest.
Runner = Callable[[Callable[[int], None]], None]


class _CalledOff(BaseException):
    """Unwinds a runner when another has failed, or the user has interrupted."""


class Baton:
    def __init__(self, runners: Sequence[Runner]) -> None:
        self._runners = runners
        self._turns = itertools.count()  # of equal clocks, the one that has waited longest goes on
        self._waiting = {number: (0, next(self._turns)) for number in range(len(runners))}
        self._gates = [threading.Semaphore(0) for _ in runners]
        self._is_called_off = False

    def run(self) -> None:
        """Raises what any runner raised."""
        with ThreadPoolExecutor(len(self._runners)) as pool:
            try:
                futures = [pool.submit(self._carry, number) for number in range(len(self._runners))]
                self._pass_on()
                for future in futures:
                    future.result()
            finally:
                self._call_off()

    def _carry(self, number: int) -> None:
        try:
            self._await_turn(number)
            self._runners[number](partial(self._reach, number))
            self._pass_on()
        except _CalledOff:
            pass
        except BaseException:
            self._call_off()
            raise

    def _reach(self, number: int, clock: int) -> None:
        self._waiting[number] = clock, next(self._turns)
        self._pass_on()
        self._await_turn(number)

    def _pass_on(self) -> None:
        if self._waiting:
            earliest = min(self._waiting, key=self._waiting.__getitem__)
            del self._waiting[earliest]
            self._gates[earliest].release()

    def _await_turn(self, number: int) -> None:
        self._gates[number].acquire()
        if self._is_called_off:
            raise _CalledOff

    def _call_off(self) -> None:
        self._is_called_off = True
        for gate in self._gates:
            gate.release()
