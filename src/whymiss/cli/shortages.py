"""Limits on memory and files. Libraries that meet one fail in many ways, and some just abort."""

import ctypes
import errno
import os
import resource
from typing import NamedTuple

from whymiss.errors import WhymissError
from whymiss.kernel.descriptors import allow_descriptors

M_ARENA_MAX = -8


class Limit(NamedTuple):
    resource: int
    option: str  # of ulimit
    least: int  # what NumPy and DuckDB need for the smallest profile
    in_words: str

    @property
    def value(self) -> int | None:
        soft, _ = resource.getrlimit(self.resource)
        return None if soft == resource.RLIM_INFINITY else soft


ADDRESS_LIMIT = Limit(resource.RLIMIT_AS, "-v", 1 << 30, "1 GiB")
MEMORY_LIMITS = ADDRESS_LIMIT, Limit(resource.RLIMIT_DATA, "-d", 400 << 20, "400 MiB")
DESCRIPTOR_LIMIT = Limit(resource.RLIMIT_NOFILE, "-n", 64, "64")
USING_PROFILES = frozenset(
    (
        *("run", "record", "replay", "sample", "import", "sweep"),
        *("export", "report", "query", "diff", "project"),
    )
)
UNMAPPED = "failed to map segment"
OUT_OF_MEMORY = (  # as the loader, DuckDB, zstd, C++ and the threading module put it
    UNMAPPED,
    "Out of Memory",
    "not enough memory",
    "bad_alloc",
    "can't start new thread",
)
REMEDIES = {
    errno.EMFILE: "raise `ulimit -n`",
    errno.EFBIG: "raise `ulimit -f`, which counts shared memory too",
    errno.ENOSPC: "free some",
    errno.EDQUOT: "free some space",
}


def meet_limits(command: str) -> None:
    if command in USING_PROFILES:
        allow_descriptors(DESCRIPTOR_LIMIT.least)
        for limit in *MEMORY_LIMITS, DESCRIPTOR_LIMIT:
            if limit.value is not None and limit.value < limit.least:
                raise WhymissError(
                    f"`ulimit {limit.option}` is too low for whymiss; "
                    f"raise it to {limit.in_words} or more."
                )
    if ADDRESS_LIMIT.value:  # each thread would reserve 64 MiB
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def shortage_behind(error: Exception) -> WhymissError | None:
    number = (error.errno or 0) if isinstance(error, OSError) else 0
    if number in REMEDIES:
        return WhymissError(f"{os.strerror(number)}; {REMEDIES[number]}.")
    if UNMAPPED in str(error) and os.statvfs(__file__).f_flag & os.ST_NOEXEC:
        return WhymissError("whymiss lies on a noexec mount; install it somewhere else.")
    is_memory = isinstance(error, MemoryError) or number == errno.ENOMEM
    if is_memory or any(words in str(error) for words in OUT_OF_MEMORY):
        options = [f"`ulimit {limit.option}`" for limit in MEMORY_LIMITS if limit.value]
        remedy = f"raise {' and '.join(options)}" if options else "free some, or ask for more"
        return WhymissError(f"There is not enough memory; {remedy}.")
    return None
