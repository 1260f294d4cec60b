"""What a plan is."""

import os
import zlib
from collections.abc import Mapping
from typing import Literal, NamedTuple

VERSION = 1
PAGE = 4096
ALL: Literal["all"] = "all"  # the nodes that the program may use
_FINGERPRINTED = 1 << 20  # bytes; the build ID is within the first page

Nodes = tuple[int, ...] | Literal["all"]


class Call(NamedTuple):
    module: str  # the name of an ELF file, without its directory
    address: int  # of the instruction, in that file


Stack = tuple[Call, ...]  # innermost first, without the frames of run-time libraries


class Rule(NamedTuple):
    # Which memory. All that are given must hold; but in the same build, stacks alone decide.
    name: str | None = None
    function: str | None = None
    at: tuple[str, int] | None = None  # a file, or the end of its path, and a line
    storage: str | None = None
    min_size: int | None = None
    stacks: tuple[Stack, ...] = ()
    # What is done with it.
    node: int | None = None
    interleave: Nodes | None = None
    block: Nodes | None = None
    huge_pages: bool | None = None
    align: int | None = None
    colours: tuple[int, ...] | None = None

    @property
    def label(self) -> str:
        at = self.at and f"{self.at[0]}:{self.at[1]}"
        return self.name or at or self.function or "stack"

    @property
    def least_size(self) -> int:
        """Looking at each small block takes time, and only alignment is often meant for those."""
        return self.min_size or (1 if self.align and self.align < PAGE else PAGE)


class Threads(NamedTuple):
    """One of the two, in the order in which threads start."""

    bind: str | tuple[int, ...] | None = None  # compact, spread or CPUs
    nodes: tuple[int, ...] | None = None


class Colours(NamedTuple):
    """What a page's colour is: masks, or else what to take from a machine."""

    by: str | None = None
    machine: str | None = None
    masks: tuple[int, ...] = ()


class Plan(NamedTuple):
    rules: tuple[Rule, ...]
    threads: Threads | None = None
    colours: Colours | None = None
    builds: Mapping[str, str] = {}  # the fingerprint of each module that a stack names


def fingerprint(path: str) -> str | None:
    """Tells one build of a file from another, wherever it is copied to."""
    try:
        with open(path, "rb") as file:
            return (
                f"{os.fstat(file.fileno()).st_size:x}-{zlib.crc32(file.read(_FINGERPRINTED)):08x}"
            )
    except OSError:
        return None
