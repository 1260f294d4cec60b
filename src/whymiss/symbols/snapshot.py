"""What is kept of a thread so that its variables can be read."""

from collections.abc import Mapping
from typing import NamedTuple


class Snapshot(NamedTuple):
    """A thread at one moment. If it has gone on since, the top of its stack was copied then."""

    registers: Mapping[str, int]
    stack: bytes = b""
