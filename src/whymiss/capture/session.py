"""Follows a command and its descendants, answering their requests until all have ended.

One thread translates and consumes in turn, so neither needs a lock.
"""

import contextlib
import ctypes
import itertools
import math
import os
import signal
import socket
import time
from collections.abc import Callable
from typing import Protocol

from whymiss.capture.account import Account
from whymiss.capture.arena import ArenaPool
from whymiss.capture.choices import Choices
from whymiss.capture.doorbell import Doorbell
from whymiss.capture.execs import Execs
from whymiss.capture.keeping import Keeper
from whymiss.capture.launch import adopting_orphans, launch
from whymiss.capture.layout import MAX_CPUS, Request
from whymiss.capture.limits import check_limits
from whymiss.capture.listener import Arrival, Listener
from whymiss.capture.preloading import executable_copy, preloadable, preloadable_runtime
from whymiss.capture.process import Process
from whymiss.capture.programs import check_command
from whymiss.capture.ring import Ring
from whymiss.capture.topology import Topology
from whymiss.capture.witnesses import Witnesses
from whymiss.errors import WhymissError
from whymiss.events.controls import NO_CONTROLS, Controls
from whymiss.events.sites import Sites
from whymiss.kernel.descriptors import all_descriptors
from whymiss.kernel.files import read_parent

TICK = 0.1  # seconds
NAP = 0.002  # a consumer may have timeouts of its own to keep
MASK_SIZE = MAX_CPUS // 8

Adopter = Callable[[Process], "Consumer"]


class Consumer(Protocol):
    """Reads the rings of one process."""

    def advance(self) -> bool:
        """Consumes some records, for well under a millisecond. False if there were none."""

    def pause(self, registers: dict[str, int]) -> None:
        """A thread stands still, so that its variables can be read."""

    def fork(self, ring: Ring) -> Adopter:
        """The ring's thread is about to fork. Returns what will make the child's consumer."""

    def cpu(self, ring: Ring) -> int:
        """Which of the CPUs that the program is shown the ring's thread is on."""

    def close(self) -> None: ...


class Session:
    def __init__(
        self,
        sites: Sites,
        topology: Topology,
        adopt: Adopter,
        controls: Controls = NO_CONTROLS,
        witnesses: Witnesses | None = None,
    ) -> None:
        """`adopt` takes each program executed."""
        self.notes: set[str] = set()
        self.was_cut_short = False
        self.warnings: list[str] = []  # that cannot wait for the end
        self.nap = NAP  # the longest that it sleeps when nobody rings
        self._controls = controls
        self._account = Account(choices := Choices(controls, witnesses))
        self._arenas = ArenaPool(sites, choices, self.notes)
        self._keeper = Keeper(self._arenas, sites, choices)
        self._topology = topology
        self._adopt = adopt
        self._followed: dict[int, tuple[Process, Consumer]] = {}  # by process id
        self._forks: dict[int, Adopter] = {}  # by token
        self._zombies: dict[int, list[int]] = {}  # by parent
        self._tokens = itertools.count(1)
        self._execs = Execs()

    def run(self, command: list[str], variables: dict[str, str], tick: Callable[[], None]) -> int:
        """Returns the exit status, or the negated signal. Calls `tick` some times a second."""
        path, arguments = check_command(command)
        check_limits()
        with contextlib.ExitStack() as stack:
            stack.callback(self._arenas.close)
            stack.callback(self._topology.close)
            self._doorbell = stack.enter_context(contextlib.closing(Doorbell()))
            self._listener = stack.enter_context(contextlib.closing(Listener(self._doorbell.ring)))
            self._doorbell.is_held = bool(self._controls.skip_seconds)
            libraries = dict.fromkeys(each.library for each in self._controls.replacements)
            preloads = [stack.enter_context(preloadable_runtime())]
            preloads += [stack.enter_context(preloadable(each)) for each in libraries]
            self._copy = stack.enter_context(executable_copy(preloads[0]))
            stack.enter_context(adopting_orphans())
            self._root = launch(
                path, arguments, variables, preloads, self._copy, self._listener.ticket, self.notes
            )
            stack.callback(self._root.wait)
            stack.callback(self._kill_followed)
            self._listener.watch(self._root.pid)
            stack.enter_context(all_descriptors())  # each followed process takes five
            try:
                self._keeper.restore(path, arguments)
                self._serve(tick)
            except (WhymissError, OSError) as error:  # out of room of some kind; keep what ran
                self.notes.add(f"whymiss had to stop the program: {error}")
                self.was_cut_short = True
                self._kill_followed()
            for pid in list(self._followed):
                self._close(pid)
            if not self.was_cut_short:  # perhaps in the middle of a translation
                self._keeper.save()
            self.notes.update(self._account.notes(self._doorbell.is_held))
        if not self._execs.executables:
            raise self._never_followed(command[0])
        if self._forks:
            self.notes.add(
                f"{len(self._forks)} forks failed or made a child that was not followed."
            )
        return self._root.returncode

    @property
    def unfollowed(self) -> list[tuple[str, str]]:
        """The executables that ran natively, each with the reason."""
        return self._execs.unfollowed

    @property
    def lingering(self) -> list[str]:
        """The programs that still run though the command itself has ended."""
        has_ended = self._root.returncode is not None
        return [process.executable for process, _ in self._followed.values() if has_ended]

    def hold(self, is_held: bool) -> None:
        """Turns measuring off or back on, in all processes, at any time while they run."""
        self._doorbell.is_held = is_held
        for process, _ in self._followed.values():
            process.interrupt_bare_code()

    def interrupt(self, number: int, forward: bool) -> None:
        """For a signal handler. Once the command itself has ended, this ends what it left."""
        self.was_cut_short = True
        if not hasattr(self, "_root"):
            raise KeyboardInterrupt
        if self._root.returncode is not None:
            self._kill_followed()
        elif forward:
            self._listener.send_signal(self._root.pid, number)

    def _never_followed(self, name: str) -> WhymissError:
        status = self._root.returncode
        match self.unfollowed:
            case [(_, reason), *_]:
                message = f"{name} ran without whymiss, as {reason}; see `whymiss doctor`."
            case _:
                message = (
                    f"{name} ended with status {status} before whymiss could take control of it; "
                    "check that it starts on its own."
                )
        error = WhymissError(message)
        error.exit_status = status if status > 0 else error.exit_status
        return error

    def _kill_followed(self) -> None:
        for pid in {*self._listener.watched} - self._execs.native | {self._root.pid}:
            self._listener.send_signal(pid, signal.SIGKILL)

    def _serve(self, tick: Callable[[], None]) -> None:
        doorbell, listener = self._doorbell, self._listener
        next_tick = time.monotonic() + TICK
        warm_at = time.monotonic() + (self._controls.skip_seconds or math.inf)
        while self._root.returncode is None or not self._execs.native.issuperset(listener.watched):
            rings_seen = doorbell.rings
            busy = bool(listener.events)
            while listener.events:
                event = listener.events.popleft()
                if isinstance(event, Arrival):
                    self._welcome(event)
                else:
                    self._bury(event.pid)
            for process, consumer in self._followed.values():
                for ring in process.calls():
                    ring.answer(*self._answer(process, consumer, ring))
                    busy = True
                busy |= consumer.advance()
            if not busy:
                doorbell.wait(rings_seen, self.nap)
            now = time.monotonic()
            if now > warm_at:
                self.hold(False)
                warm_at = math.inf
            if now > next_tick:
                tick()
                next_tick = time.monotonic() + TICK

    def _welcome(self, arrival: Arrival) -> None:
        pid, hello, connection = arrival
        with connection:
            self._close(pid)  # what it ran before exec
            self._listener.watch(pid)
            try:
                process = Process(pid, hello, self._arenas)
            except OSError as error:
                self._execs.refuse(pid, error)
                return
            affinity = self._execs.follow(pid, process.executable)
            process.header.affinity[:] = affinity.ljust(MASK_SIZE, b"\0")
            process.header.cpus, process.header.nodes = self._topology.cpus, self._topology.nodes
            process.header.is_root = pid == self._root.pid
            process.header.host_cpus = len(os.sched_getaffinity(0))
            self._account.open(process.header)
            if process.header.is_root and self._account.has_names:
                self.warnings += self._account.misspellings(process.memory.modules())
            adopt = self._forks.pop(hello.fork_token, self._adopt)
            self._followed[pid] = process, adopt(process)
            files = [process.arena.file.descriptor, self._doorbell.file.descriptor]
            with contextlib.suppress(ConnectionError):
                socket.send_fds(connection, [b"\0"], files)

    def _bury(self, pid: int) -> None:
        if pid == self._root.pid:
            self._root.wait()
        else:
            self._reap(pid)
        for child in self._zombies.pop(pid, ()):
            self._reap(child)
        self._listener.forget(pid)
        self._close(pid)
        self._execs.end(pid)

    def _reap(self, pid: int) -> None:
        """Only orphans are ours to reap, but a parent may yet end without doing so."""
        with contextlib.suppress(OSError):  # it has been
            if (parent := read_parent(pid)) == os.getpid():
                os.waitpid(pid, os.WNOHANG)
            else:
                self._zombies.setdefault(parent, []).append(pid)

    def _close(self, pid: int) -> None:
        if pid in self._followed:
            process, consumer = self._followed.pop(pid)
            consumer.close()
            self._account.close(process.header)
            process.close()

    def _answer(self, process: Process, consumer: Consumer, ring: Ring) -> tuple[int, ...]:
        first, second, third, fourth = ring.channel.arguments
        match ring.channel.request:
            case Request.TRANSLATE:
                return (process.arena.translator.translate(first, bool(second), bool(third)),)
            case Request.RULE:
                return (process.arena.translator.rules.index(first),)
            case Request.FORGET:
                process.arena.translator.forget(first, second)
            case Request.RECOVER:
                return process.arena.translator.fault_point(first)
            case Request.PAUSE:
                if registers := process.registers(first, second):
                    consumer.pause(registers)
            case Request.FORK:
                token = next(self._tokens)
                self._forks[token] = consumer.fork(ring)
                return (token,)
            case Request.CHILD:
                self._listener.watch(first)
            case Request.EXECUTE:
                directory, path = ctypes.c_int(second).value, process.memory.read_path(third)
                affinity = process.memory.read(fourth, MASK_SIZE)
                start = self._execs.begin(first, directory, path, affinity)
                return (start, os.getpid(), self._copy.descriptor) if self._copy else (start, 0)
            case Request.EXECUTE_FAILED:
                self._execs.fail(first)
            case Request.CRASHED:
                self.was_cut_short = True
                name = self._execs.executables.get(first, f"Process {first}")
                self.notes.add(f"{name}, a child, died of {signal.Signals(second).name}.")
            case Request.CPU:
                return (consumer.cpu(ring),)
            case Request.OPEN:
                path = process.memory.read_path(first)
                try:
                    found = self._topology.substitute(path, process.pid)
                except OSError as error:
                    self.notes.add(f"The program saw some of the host's CPUs and nodes: {error}")
                    found = None
                return (os.getpid(), *found) if found else (0,)
            case Request.GIVE_UP:
                self.was_cut_short = True
                self.notes.add(
                    f"{process.executable} was stopped at {first:#x}, where it uses the gs segment "
                    "or a far branch, which whymiss cannot follow."
                )
        return ()
