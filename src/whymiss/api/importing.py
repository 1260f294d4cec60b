"""Imports what the end of a run needs while the program is still running."""

import contextlib
import importlib
import sys
import threading
from collections.abc import Iterator, Sequence

_DELAY = 0.4  # seconds; any sooner, and imports take the GIL while a program is starting
_SWITCH_INTERVAL = 5e-5  # or work that leaves the GIL free would wait 5 ms to get it back


@contextlib.contextmanager
def importing_ahead(modules: Sequence[str], delay: float = _DELAY) -> Iterator[None]:
    importer = threading.Timer(delay, _import, [modules])
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    importer.start()
    try:
        yield
    finally:
        importer.cancel()
        importer.join()
        sys.setswitchinterval(usual)


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)
    importlib.import_module("whymiss.profile.database").connect().close()
