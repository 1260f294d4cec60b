"""Narrows threads' affinities, and gives them back however whymiss ends."""

import contextlib
import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple, NoReturn

from whymiss.placement.census import Thread, family

Mask = frozenset[int]


class Pin(NamedTuple):
    process: int
    original: Mask
    imposed: tuple[Mask, ...]  # any other mask is the user's doing, and stays
    earlier: tuple[Mask, ...] = ()  # since the last look; only an heir can still have one


@dataclass
class Ledger:
    pins: dict[int, Pin] = field(default_factory=dict)  # by thread
    known: set[int] = field(default_factory=set)  # threads that cannot have inherited one

    def free_heirs(self, threads: list[Thread]) -> None:
        """A thread or process that a pinned thread starts has its mask, but was not meant to."""
        parents = {thread.process: thread.parent for thread in threads}
        for thread in threads:
            if self.pins and thread.thread not in self.known:
                line = [thread.process]
                while parents.get(line[-1]):
                    line.append(parents[line[-1]])
                for pin in self.pins.values():
                    if pin.process in line:
                        _release(thread.thread, pin._replace(imposed=pin.imposed + pin.earlier))
        self.known = {thread.thread for thread in threads}

    def restore(self) -> None:
        threads = family({pin.process for pin in self.pins.values()})
        for process, thread, *_ in threads:
            if (pin := self.pins.get(thread)) and pin.process == process:
                _release(thread, pin)
        self.free_heirs(threads)
        self.free_heirs(family({thread.process for thread in threads}))  # born meanwhile


def _release(thread: int, pin: Pin) -> None:
    with contextlib.suppress(OSError):  # it has ended
        if os.sched_getaffinity(thread) in pin.imposed:
            os.sched_setaffinity(thread, pin.original)


class Pins:
    """A guardian process hears of each pin before it is set, and undoes all when whymiss has gone.

    To be made before whymiss starts any thread.
    """

    def __init__(self) -> None:
        self._ledger = Ledger()
        theirs, self._pipe = Pipe(duplex=False)
        self._guardian = os.fork()
        if not self._guardian:
            _guard(theirs)
        theirs.close()

    def close(self) -> None:
        self._ledger.restore()
        with contextlib.suppress(OSError):
            self._pipe.send(Ledger())
        self._pipe.close()
        with contextlib.suppress(ChildProcessError):  # where SIGCHLD is ignored
            os.waitpid(self._guardian, 0)

    def follow(self, threads: list[Thread]) -> None:
        ledger, known = self._ledger, self._ledger.known
        ledger.free_heirs(threads)
        pins = {
            tid: p._replace(earlier=()) for tid, p in ledger.pins.items() if tid in ledger.known
        }
        if ledger.pins and (known, pins) != (ledger.known, ledger.pins):
            ledger.pins = pins
            with contextlib.suppress(BrokenPipeError):
                self._pipe.send(ledger)

    def own_mask(self, thread: int) -> Mask:
        """What it would have without whymiss. Raises OSError if it has ended."""
        mask, pin = frozenset(os.sched_getaffinity(thread)), self._ledger.pins.get(thread)
        return pin.original if pin and mask in pin.imposed else mask

    def move(self, process: int, thread: int, cpu: int, room: Iterable[int]) -> None:
        """Brings it to a CPU, and then lets it roam among those of `room` that it may use.

        Raises OSError if the kernel refuses, or the guardian has gone.
        """
        original, present = self.own_mask(thread), frozenset(os.sched_getaffinity(thread))
        if cpu not in original:  # it has just been bound anew
            raise ProcessLookupError
        steps = frozenset([cpu]), original & {cpu, *room}
        self._note(thread, Pin(process, original, (present, *steps)))
        for mask in steps:
            os.sched_setaffinity(thread, mask)
        self._note(thread, Pin(process, original, steps[-1:], (present, steps[0])))

    def _note(self, thread: int, pin: Pin) -> None:
        self._ledger.pins[thread] = pin
        self._pipe.send(self._ledger)


def _guard(pipe: Connection) -> NoReturn:
    try:
        # What ends whymiss's process group or its terminal must not end the guardian.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        os.setsid()
        os.closerange(0, pipe.fileno())
        os.closerange(pipe.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        ledger = Ledger()
        with contextlib.suppress(EOFError, OSError):
            while True:
                ledger = pipe.recv()
        ledger.restore()
    finally:
        os._exit(0)
