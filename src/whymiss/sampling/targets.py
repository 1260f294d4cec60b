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
        self.pids = [int(pid) for pid in (pids if isinstance(pids, Iterable) else [pids])]
        if not self.pids:
            raise WhymissError("No process was given; give at least one pid.")
        self._is_leader: dict[int, bool] = {}  # by descriptor
        self._old_limits: tuple[int, int] | None = None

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
            try:
                for thread in sorted(threads):
                    with suppress(ProcessLookupError):  # it has just ended
                        open_thread(thread)
            except BaseException:
                forget()
                self.close()
                raise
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
            if error.errno == errno.EMFILE and self._allow_more_descriptors():
                return self.open(name, attr, thread, cpu, leader)
            raise refusal(error, name, attr, thread) from None
        self._is_leader[descriptor] = leader == -1
        return descriptor

    def release(self, descriptors: Iterable[int]) -> None:
        for descriptor in descriptors:
            del self._is_leader[descriptor]
            os.close(descriptor)

    def enable(self) -> None:
        if not self.on_exec:
            self._tell_leaders(abi.ENABLE)

    def disable(self) -> None:
        self._tell_leaders(abi.DISABLE)

    def close(self) -> None:
        self.release(list(self._is_leader))
        if self._old_limits:
            resource.setrlimit(resource.RLIMIT_NOFILE, self._old_limits)
            self._old_limits = None

    def _tell_leaders(self, request: int) -> None:
        for descriptor, is_leader in self._is_leader.items():
            if is_leader:
                fcntl.ioctl(descriptor, request)

    def _allow_more_descriptors(self) -> bool:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft != hard:
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
            self._old_limits = soft, hard
        return soft != hard


def threads_of(pid: int) -> list[int]:
    """Empty once the process has ended."""
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def all_processes() -> list[int]:
    return [int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()]
