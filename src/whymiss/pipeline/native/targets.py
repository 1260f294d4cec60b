"""What is sampled: a command, running processes, or the whole system."""

import contextlib
import os
import select
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from whymiss.capture.environment import environment_with
from whymiss.capture.programs import NotExecutableError, resolve_command
from whymiss.errors import WhymissError
from whymiss.interpose.preloads import preloads, why_unlogged
from whymiss.kernel.descriptors import given_descriptors
from whymiss.kernel.pidfd import open_pidfd


class Target:
    """The whole system, unless a subclass narrows it."""

    pids: Sequence[int] = ()  # none for the whole system
    command: Sequence[str] = ()
    exit_status: int | None = None  # a signal's number is negated
    was_cut_short = False
    why_unlogged = "only `whymiss sample -- COMMAND` can log them"  # if allocations are not seen

    def __init__(self) -> None:
        self._running: list[int] = []  # a pidfd for each process
        self._is_stopped = False

    def wait(self, seconds: float) -> bool:
        """Says whether the target has ended, or is to be left alone."""
        poll = select.poll()
        for handle in self._running:
            poll.register(handle, select.POLLIN)
        for handle, _ in poll.poll(seconds * 1000):
            self._running.remove(handle)
            os.close(handle)
        return self._is_stopped or (bool(self.pids) and not self._running)

    def start(self) -> None:
        """Sampling has been set up."""

    def interrupt(self, number: int, forward: bool) -> None:
        """For a signal handler."""
        self._is_stopped = True

    def close(self) -> None:
        while self._running:
            os.close(self._running.pop())


class Command(Target):
    """A child that waits before it executes the program, so that sampling misses nothing."""

    def __init__(
        self, command: Sequence[str], variables: Mapping[str, str], library: str | None
    ) -> None:
        super().__init__()
        self.command = command
        path, arguments = resolve_command(list(command))
        environment = environment_with(variables, library and preloads(library, path))
        self.why_unlogged = why_unlogged(path)
        gate, self._gate = os.pipe()
        self._failure, failure = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            os.close(self._gate)
            _execute_when_told(gate, failure, path, arguments, environment)
        os.close(gate)
        os.close(failure)
        self.pids, self._running = [self._pid], [open_pidfd(self._pid)]

    def start(self) -> None:
        os.write(self._gate, b"\0")
        if reason := os.read(self._failure, 1024).decode():  # exec closes the pipe
            raise NotExecutableError(
                f"Cannot start {self.command[0]} ({reason}); check that it runs on its own."
            )

    def interrupt(self, number: int, forward: bool) -> None:
        self.was_cut_short = True
        if forward and self.exit_status is None:
            os.kill(self._pid, number)

    def close(self) -> None:
        """Waits for the program, whose results matter even if sampling has failed."""
        os.close(self._gate)
        os.close(self._failure)
        super().close()
        with contextlib.suppress(ChildProcessError):  # where SIGCHLD is ignored
            self.exit_status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            self.was_cut_short |= self.exit_status < 0


def _execute_when_told(
    gate: int, failure: int, path: str, arguments: list[str], environment: dict[bytes, bytes]
) -> NoReturn:
    try:
        for number in signal.SIGPIPE, signal.SIGXFSZ:  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        if os.read(gate, 1):
            with given_descriptors():
                os.execve(path, arguments, environment)
    except OSError as error:
        os.write(failure, str(error.strerror).encode())
    finally:
        os._exit(NotExecutableError.exit_status)


class Processes(Target):
    """They go on running afterwards."""

    def __init__(self, pids: Sequence[int]) -> None:
        super().__init__()
        self.pids = list(dict.fromkeys(pids))
        try:
            self._running += map(_handle_of, self.pids)
        except WhymissError:
            self.close()
            raise
        with contextlib.suppress(OSError):
            words = Path(f"/proc/{self.pids[0]}/cmdline").read_bytes().removesuffix(b"\0")
            self.command = list(map(os.fsdecode, words.split(b"\0")))


def _handle_of(pid: int) -> int:
    try:
        return open_pidfd(pid)
    except (OSError, OverflowError):
        raise WhymissError(
            f"There is no process {pid}; find its number with `pgrep NAME`, and not a thread's."
        ) from None
