"""Finds the libraries that go into a program, under names that the loader can take."""

import contextlib
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from whymiss.capture.shared_memory import SharedFile
from whymiss.errors import WhymissError

PRELOAD_SEPARATORS = frozenset(" :$")  # the loader has no way to quote them


@contextlib.contextmanager
def preloadable_runtime(module: str = "whymiss.capture._runtime") -> Iterator[str]:
    spec = find_spec(module)
    if not spec or not spec.origin:
        raise WhymissError("The runtime library is missing; install whymiss again.")
    with preloadable(spec.origin) as path:
        yield path


@contextlib.contextmanager
def preloadable(path: str) -> Iterator[str]:
    if PRELOAD_SEPARATORS.isdisjoint(path):
        yield path
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="whymiss-") as directory:
        os.symlink(path, link := os.path.join(directory, "library.so"))
        yield link


@contextlib.contextmanager
def executable_copy(runtime: str) -> Iterator[SharedFile | None]:
    """For starting static programs, if an installer has dropped the runtime's execute bit."""
    if os.access(runtime, os.X_OK):
        yield None
        return
    code = Path(runtime).read_bytes()
    with contextlib.closing(SharedFile("whymiss-runtime", len(code))) as copy:
        copy.view[:] = code
        yield copy
