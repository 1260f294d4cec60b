"""The soft limit on open files, which whymiss raises for itself but not for the program."""

import contextlib
import resource
from collections.abc import Iterator

_given: int | None = None


def allow_descriptors(count: int) -> None:
    """From now on, as far as the hard limit permits."""
    global _given
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < count <= hard:
        _given = soft
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))


def all_descriptors() -> contextlib.AbstractContextManager[None]:
    return _soft_limit(resource.getrlimit(resource.RLIMIT_NOFILE)[1])


def given_descriptors() -> contextlib.AbstractContextManager[None]:
    """For a program to inherit the limit that the user set."""
    return contextlib.nullcontext() if _given is None else _soft_limit(_given)


@contextlib.contextmanager
def _soft_limit(count: int) -> Iterator[None]:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
