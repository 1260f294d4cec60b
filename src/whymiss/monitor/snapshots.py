"""Writes a profile of the run so far, in a forked copy of whymiss.

Reading results settles counts and caches names. In a copy, none of that can reach the final
profile, and the run waits only for the fork.
"""

import contextlib
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from whymiss.capture.shared_memory import libc
from whymiss.monitor.board import Board
from whymiss.pipeline.interruptions import INTERRUPTIONS

PR_SET_PDEATHSIG = 1
FIRST_TO_GO = "1000"  # as an oom_score_adj; see proc(5)


class Snapshots:
    def __init__(self, board: Board, rank: int) -> None:
        self._board, self._rank = board, rank
        self._number = 0
        self._child = 0

    def follow(self, wanted: int, write: Callable[[Path], None]) -> None:
        """Begins the snapshot of that number, or with 0 none, and gives up any other."""
        if wanted != self._number:
            self.close()
            self._number = wanted
            if wanted:
                self._fork(write)
        elif self._child and self._reap(os.WNOHANG):
            self._board.mark_delivered(wanted, self._rank)  # if it failed, it would again

    def close(self) -> None:
        if self._child and not self._reap(os.WNOHANG):
            os.kill(self._child, signal.SIGKILL)
            self._reap(0)

    def _reap(self, options: int) -> bool:
        with contextlib.suppress(ChildProcessError):  # where SIGCHLD is ignored
            if not os.waitpid(self._child, options)[0]:
                return False
        self._child = 0
        return True

    def _fork(self, write: Callable[[Path], None]) -> None:
        # They stay blocked in the child, whose handlers would pass them on to the program.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTIONS)
        try:
            self._child = os.fork()
            if not self._child:
                self._deliver(write)
        except OSError:  # no room for a copy
            self._board.mark_delivered(self._number, self._rank)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _deliver(self, write: Callable[[Path], None]) -> NoReturn:
        try:
            libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            with contextlib.suppress(OSError):
                Path("/proc/self/oom_score_adj").write_text(FIRST_TO_GO)
            shared = self._board.snapshot(self._number)
            (own := shared / f"part-{self._rank}").mkdir()
            write(own)
            for entry in sorted(own.iterdir()):  # the manifest, which all ranks share, then runs
                entry.replace(shared / entry.name)
        except Exception as error:  # the program's stderr is no place for it
            self._board.report_failure(self._number, f"{type(error).__name__}: {error}")
        finally:
            os._exit(0)
