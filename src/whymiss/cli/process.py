"""How whymiss behaves as a process that runs another."""

import contextlib
import importlib
import os
import signal
from collections.abc import Iterator


def exit_status(status: int | None) -> int:
    """As a shell gives it."""
    return 128 - status if status and status < 0 else status or 0


@contextlib.contextmanager
def without_blas_threads() -> Iterator[None]:
    """Importing NumPy starts a pool of threads, which spin on cores that the program needs."""
    name = "OPENBLAS_NUM_THREADS"
    previous = os.environ.get(name)
    os.environ[name] = "1"
    try:
        yield
    finally:
        if previous is None:
            del os.environ[name]
        else:
            os.environ[name] = previous


def ignore_interruptions() -> None:
    """One Ctrl-C too many must not cost the user the result, nor a batch system's warning."""
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)


def import_numpy() -> None:
    with without_blas_threads():
        importlib.import_module("numpy")
