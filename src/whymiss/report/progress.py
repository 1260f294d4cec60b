"""The live line on the terminal."""

import contextlib
import os
import termios
import time
from typing import Self

from whymiss.text import count, printable

_STDERR = 2
_WIDTH = 34
_LOCAL_MODES = 3  # in tcgetattr's list


class ProgressLine:
    """Shows nothing unless stderr is a terminal.

    The program writes to the same terminal. So the text goes at the right margin and the cursor is
    put back, which leaves prompts and unfinished lines intact.
    """

    def __init__(self, counted: str = "accesses") -> None:
        self._counted = counted
        self._start = time.monotonic()
        self._shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._shown:
            self.show("")

    def count(self, accesses: int) -> None:
        self.show(f"{count(accesses)} {self._counted}, {time.monotonic() - self._start:.0f} s")

    def say(self, sentence: str) -> None:
        """On a line of its own, terminal or not."""
        with contextlib.suppress(OSError):
            os.write(_STDERR, f"whymiss: {printable(sentence)}\n".encode())

    def show(self, text: str) -> None:
        with contextlib.suppress(OSError, termios.error):
            if _terminal_is_free():
                indent = max(1, (os.get_terminal_size(_STDERR).columns or 80) - _WIDTH - 1)
                label = f"whymiss: {text}".rjust(_WIDTH) if text else ""
                os.write(_STDERR, f"\x1b7\r\x1b[{indent}C{label}\x1b[K\x1b8".encode())
                self._shown = True


def _terminal_is_free() -> bool:
    if not os.isatty(_STDERR) or os.environ.get("TERM") == "dumb":
        return False
    if not termios.tcgetattr(_STDERR)[_LOCAL_MODES] & termios.ICANON:
        return False  # an editor or a pager is drawing on it
    try:
        return os.tcgetpgrp(_STDERR) == os.getpgrp()
    except OSError:  # not our controlling terminal, so we are not a background job on it
        return True
