"""Keeps track of which program each process runs, and whether it is followed there."""

import os
import re
from typing import NamedTuple

from whymiss.capture.layout import Start
from whymiss.capture.programs import DEBUGGED, find_obstacle, is_runnable, needs_loading
from whymiss.kernel.files import read_tracer

AT_FDCWD = -100
OWN_PROC = re.compile(r"^/proc/(self|thread-self)/|^/dev/(?=fd/)")


class Attempt(NamedTuple):
    """An exec, which counts as unfollowed unless a hello comes."""

    executable: str
    reason: str
    affinity: bytes


class Execs:
    def __init__(self) -> None:
        self.native: set[int] = set()  # the ids of processes that run without whymiss
        self.executables: dict[int, str] = {}  # the last that each process was followed in
        self._attempts: dict[int, Attempt] = {}
        self._unfollowed: list[tuple[str, str]] = []

    @property
    def unfollowed(self) -> list[tuple[str, str]]:
        """Executables and reasons, if nothing more is heard."""
        return self._unfollowed + [attempt[:2] for attempt in self._attempts.values()]

    def begin(self, pid: int, directory: int, path: str, affinity: bytes) -> Start:
        """Says how the program is to be followed. The mask is that of the calling thread."""
        base = f"/proc/{pid}/cwd" if directory == AT_FDCWD else f"/proc/{pid}/fd/{directory}"
        path = os.path.join(base, OWN_PROC.sub(f"/proc/{pid}/", path)) if path else base
        if not is_runnable(path):  # as most tries along PATH are
            return Start.PRELOADED
        program, obstacle = find_obstacle(path)
        if read_tracer(pid) in self.executables:  # which would find it in the code cache
            obstacle = DEBUGGED
        reason = f"it {obstacle.cause}" if obstacle else "it never loaded the runtime"
        self._attempts[pid] = Attempt(os.path.realpath(program), reason, affinity)
        if obstacle:
            self.native.add(pid)
            return Start.NATIVE
        return Start.LOADING if needs_loading(program) else Start.PRELOADED

    def fail(self, pid: int) -> None:
        self._attempts.pop(pid, None)
        self.native.discard(pid)

    def follow(self, pid: int, executable: str) -> bytes:
        """Returns the affinity mask that the program inherits."""
        self.native.discard(pid)
        self.executables[pid] = executable
        attempt = self._attempts.pop(pid, None)
        return attempt.affinity if attempt else b""

    def refuse(self, pid: int, error: OSError) -> None:
        """For a process that said hello and cannot be read."""
        if not isinstance(error, FileNotFoundError | ProcessLookupError):  # it lives
            attempt = self._attempts.pop(pid, None)
            name = attempt.executable if attempt else f"process {pid}"
            self._unfollowed.append((name, f"it could not be read ({error.strerror})"))
        self.native.add(pid)

    def end(self, pid: int) -> None:
        self.native.discard(pid)
        if attempt := self._attempts.pop(pid, None):
            self._unfollowed.append(attempt[:2])
