"""The threads to be watched, and the descriptors that watch them."""

import errno
import fcntl
import os
import resource
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.sampling import abi
from whymiss.sampling.abi import Attr
from whymiss.sampling.refusals import refusal

ATTEMPTS = 20


class Targets:
    def __init__(self, pids: int | Iterable[int] | None, system_wide: bool, on_exec: bool) -> None:
        if system_wide and (pids is not None or on_exec):
            raise WhymissError(
                "The whole system has no pids and no exec; ask for one or the other."
            )
        self.system_wide, self.on_exec = system_wide, on_exec
        pids = os.getpid() if pids is None else pids
        self.pids = [pids] if isinstance(pids, int) else list(pids)
        if not self.pids:
            raise WhymissError("No process was given; give at least one pid.")
        self._leaders: list[int] = []
        self._descriptors: list[int] = []

    def threads(self) -> set[int]:
        """As `open_event` wants them."""
        return {-1} if self.system_wide else {t for pid in self.pids for t in threads_of(pid)}

    def attach(self, open_thread: Callable[[int], None], forget: Callable[[], None]) -> None:
        """Calls `open_thread` once for each thread; later threads will inherit its events.

        A thread that is born meanwhile may or may not have inherited them, and nothing tells
        which. Opening it could count it twice and leaving it could miss it, so all begins anew.
        """
        for attempts_left in reversed(range(ATTEMPTS)):
            for pid in self.pids:
                if not threads_of(pid):
                    raise WhymissError(f"There is no process {pid}; check the pid with `ps`.")
            threads = self.threads()
            for thread in sorted(threads):
                with suppress(ProcessLookupError):  # it has just ended
                    open_thread(thread)
            if self.threads() <= threads or not attempts_left:
                return
            forget()
            self.close()

    def open(self, name: str, attr: Attr, thread: int, cpu: int, leader: int = -1) -> int:
        attr = attr.but(enable_on_exec=self.on_exec and attr.disabled)
        try:
            descriptor = abi.open_event(attr, thread, cpu, leader)
        except ProcessLookupError:
            raise
        except OSError as error:
            if error.errno == errno.EMFILE and _allow_more_descriptors():
                return self.open(name, attr, thread, cpu, leader)
            raise refusal(error, name, attr, thread) from None
        self._descriptors.append(descriptor)
        if leader == -1:
            self._leaders.append(descriptor)
        return descriptor

    def release(self, descriptor: int) -> None:
        self._descriptors.remove(descriptor)
        self._leaders.remove(descriptor)
        os.close(descriptor)

    def enable(self) -> None:
        if not self.on_exec:
            for descriptor in self._leaders:
                fcntl.ioctl(descriptor, abi.ENABLE)

    def disable(self) -> None:
        for descriptor in self._leaders:
            fcntl.ioctl(descriptor, abi.DISABLE)

    def close(self) -> None:
        self._leaders.clear()
        while self._descriptors:
            os.close(self._descriptors.pop())


def threads_of(pid: int) -> list[int]:
    """None once the process has ended."""
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def all_processes() -> list[int]:
    return [int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()]


def _allow_more_descriptors() -> bool:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return soft != hard
