"""Pages from short translated bursts of a program that otherwise runs unmeasured.

A translated program cannot outlive its translator. So that is a process of its own, the host,
which serves the program to its end whatever becomes of the process that balances.
"""

import contextlib
import ctypes
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

import numpy as np

from whymiss.capture.layout import Request
from whymiss.capture.process import Process
from whymiss.capture.programs import check_command
from whymiss.capture.ring import Ring
from whymiss.capture.session import NAP, TICK, Adopter, Session
from whymiss.capture.topology import Topology
from whymiss.errors import WhymissError
from whymiss.events.controls import Controls
from whymiss.events.records import RECORD_FIELDS, RECORD_SIZE
from whymiss.events.sites import Sites
from whymiss.kernel.cpu_clocks import cpu_seconds
from whymiss.kernel.pidfd import open_pidfd
from whymiss.machine.host import describe_host
from whymiss.pipeline.interruptions import outliving_interruptions
from whymiss.pipeline.native.targets import Target
from whymiss.placement.observations import Array, Key
from whymiss.placement.sources import MEMORY_BOUND, MOST_SIGHTINGS, SIGHTING, Source
from whymiss.placement.sources.skimming import Skimmer

RECORDS = 8192  # that are read of each thread
LONGEST_BURST = 0.03  # seconds from its first record
DRAWN = 256  # addresses of each thread
SPINS = 10_000  # that a spinning thread may make before it asks again


class Translated(Target):
    """Its process is the host, whose child the program is."""

    def __init__(self, command: Sequence[str], say: Callable[[str], None]) -> None:
        super().__init__()
        check_command(list(command))
        self.command, self._say = command, say
        self._pipe, theirs = Pipe()
        self._host = os.fork()
        if not self._host:
            self._pipe.close()
            _serve(list(command), theirs)
        theirs.close()
        self.pids, self._running = [self._host], [open_pidfd(self._host)]
        self._sightings = [np.zeros(0, SIGHTING)]
        self._is_due = True  # whether the last burst that was asked for has come

    def start(self) -> None:
        self._pipe.send("start")

    def source(self) -> Source:
        return Bursts(self)

    def burst(self) -> Array:
        """The last burst, if it has come. Asks for the next."""
        self._listen()
        taken, self._sightings = np.concatenate(self._sightings), [np.zeros(0, SIGHTING)]
        if self._is_due:
            self._is_due = False
            with contextlib.suppress(OSError):
                self._pipe.send("burst")
        return taken

    def interrupt(self, number: int, forward: bool) -> None:
        self.was_cut_short = True
        if forward and self.exit_status is None:
            os.kill(self._host, number)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._pipe.send("stop")
        try:
            self._listen(until_closed=True)
        finally:
            self._pipe.close()
            super().close()
            with contextlib.suppress(ChildProcessError):  # where SIGCHLD is ignored
                status = os.waitstatus_to_exitcode(os.waitpid(self._host, 0)[1])
                self.exit_status = status if self.exit_status is None else self.exit_status

    def _listen(self, until_closed: bool = False) -> None:
        with contextlib.suppress(EOFError, OSError):
            while until_closed or self._pipe.poll():
                match self._pipe.recv():
                    case int(status):
                        self.exit_status = status
                    case str(sentence):
                        self._say(sentence)
                    case WhymissError() as error:
                        raise error
                    case sightings:
                        self._sightings.append(sightings)
                        self._is_due = True


class Bursts(Source):
    name = "translated bursts"

    def __init__(self, translated: Translated) -> None:
        self._translated, self.helper = translated, translated.pids[0]

    def take(self) -> Array:
        return self._translated.burst()

    def helper_seconds(self) -> float:
        return cpu_seconds(self.helper)


def _serve(command: list[str], pipe: Connection) -> NoReturn:
    status = 1
    try:
        if pipe.recv() == "start":
            Host(pipe).run(command)
        status = 0
    finally:
        os._exit(status)


class Host:
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._is_heard = pipe, True
        held = Controls(skip_seconds=math.inf)
        topology = Topology(describe_host(), shown=())
        self._session = Session(Sites(), topology, partial(Reader, self), held)
        self._session.nap = TICK
        self._random = np.random.default_rng(0)
        self._skimmers: defaultdict[Key, Skimmer] = defaultdict(Skimmer)
        self._counts: defaultdict[Key, int] = defaultdict(int)
        self._ends_at: float | None = None  # while a burst is under way
        self._began = 0.0

    def run(self, command: list[str]) -> None:
        with outliving_interruptions(self._session.interrupt):
            try:
                self._send(self._session.run(command, {}, self._tick))
            except WhymissError as error:
                self._send(error)
            for executable, reason in self._session.unfollowed:
                self._send(f"{executable} gave no bursts: {reason}")

    def read(self, key: Key, ring: Ring, count: int) -> None:
        if self._ends_at is not None and self._counts[key] < RECORDS:
            if self._ends_at == math.inf:
                self._began = time.monotonic()
            records = ctypes.string_at(ring.address, min(count, RECORDS) * RECORD_SIZE)
            self._skimmers[key].add(np.frombuffer(records, RECORD_FIELDS))
            self._counts[key] += count
            self._ends_at = min(self._ends_at, self._began + LONGEST_BURST)
            if self._counts[key] >= RECORDS:  # the others get as long again
                self._ends_at = min(self._ends_at, 2 * time.monotonic() - self._began)

    def end_burst_if_due(self) -> None:
        if self._ends_at is None or time.monotonic() < self._ends_at:
            return
        self._switch(None)
        parts = [np.zeros(0, SIGHTING)]
        for key, skimmer in self._skimmers.items():
            addresses, novelty = skimmer.draw(
                min(DRAWN, MOST_SIGHTINGS // len(self._skimmers)), self._random
            )
            part = np.zeros(len(addresses), SIGHTING)
            part["process"], part["thread"] = key
            part["address"], part["share"] = addresses, MEMORY_BOUND * novelty / max(len(part), 1)
            parts.append(part)
        self._skimmers.clear()
        self._counts.clear()
        self._send(np.concatenate(parts))

    def _tick(self) -> None:
        try:
            wish = self._pipe.recv() if self._is_heard and self._pipe.poll() else None
        except (EOFError, OSError):
            wish = "stop"
        if wish == "burst":
            self._switch(math.inf)
        elif wish == "stop":
            self._is_heard = False
            self._switch(None)

    def _switch(self, ends_at: float | None) -> None:
        self._ends_at = ends_at
        self._session.nap = TICK if ends_at is None else NAP
        self._session.hold(ends_at is None)

    def _send(self, news: object) -> None:
        with contextlib.suppress(OSError):
            self._pipe.send(news)


class Reader:
    """Empties a process's rings, and makes no thread wait for its turn."""

    def __init__(self, host: Host, process: Process) -> None:
        self._host, self._process = host, process

    def advance(self) -> bool:
        process, was_busy = self._process, False
        for ring in map(process.ring, range(process.header.channel_count)):
            request = (
                ring.channel.request
            )  # read first, since it is made after the last publication
            while count := ring.available():
                self._host.read((process.pid, ring.channel.thread_id), ring, count)
                ring.consume(count)
                was_busy = True
                if request not in (Request.TURN, Request.SPIN):
                    break
            if request in (Request.TURN, Request.SPIN):
                ring.answer(SPINS)
                was_busy = True
        self._host.end_burst_if_due()
        return was_busy

    def pause(self, registers: dict[str, int]) -> None:
        pass

    def fork(self, ring: Ring) -> Adopter:
        return partial(Reader, self._host)

    def cpu(self, ring: Ring) -> int:
        raise AssertionError("a program that sees the host's CPUs asks the kernel")

    def close(self) -> None:
        pass
