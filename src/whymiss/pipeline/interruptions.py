"""Signals that would end whymiss while a program runs under it."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Self

TERMINAL_SIGNALS = signal.SIGINT, signal.SIGQUIT
INTERRUPTIONS = *TERMINAL_SIGNALS, signal.SIGTERM, signal.SIGHUP


class Postponement(contextlib.ExitStack):
    """Keeps interruptions from a library's caller until the block ends, and then delivers them."""

    def __enter__(self) -> Self:
        self._numbers: set[int] = set()
        self.callback(self._deliver)
        self.enter_context(_handling(self))
        return self

    def __call__(self, number: int, _frame: object) -> None:
        self._numbers.add(number)

    def _deliver(self) -> None:
        for number in self._numbers:
            signal.raise_signal(number)


@contextlib.contextmanager
def outliving_interruptions(interrupt: Callable[[int, bool], None]) -> Iterator[None]:
    """The program decides whether a signal ends it, and what ran until then is kept.

    `interrupt` is given the signal, and whether the program has yet to get it.
    """
    outer = {number: signal.getsignal(number) for number in map(int, INTERRUPTIONS)}

    def handle(number: int, frame: object) -> None:
        if isinstance(postponement := outer[number], Postponement):
            postponement(number, frame)
        # A terminal sends its signals to the program as well.
        interrupt(number, number not in TERMINAL_SIGNALS or not _has_terminal())

    with _handling(handle):
        yield


@contextlib.contextmanager
def _handling(handler: Callable[[int, object], None]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in INTERRUPTIONS if is_main else ():
            # The program is to inherit SIG_IGN. None is a C handler, which Python cannot restore.
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _has_terminal() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
