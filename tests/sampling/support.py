"""Programs and data that the tests of sampling share."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest
from toolchain import need

PAGE = 4096
# Other projects' recordings, which are not distributed with this one.
REAL_DATA = Path(os.environ.get("WHYMISS_REAL_DATA", Path(__file__).parents[3] / "shared" / "data"))


def real_file(name):
    if not (path := REAL_DATA / name).exists():
        pytest.skip("no real recordings; WHYMISS_REAL_DATA names their folder")
    return path


def unprivileged():
    """Words that run a command as nobody. It may still read, since Python may be root's own."""
    if os.geteuid():
        return []
    need("setpriv")
    capabilities = [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *capabilities]


class Touched(NamedTuple):
    tid: int
    addresses: list[int]

    def among(self, samples):
        """The samples whose address is in these pages."""
        low, high = self.addresses[0], self.addresses[-1]
        return samples[(samples.address >= low) & (samples.address <= high)]


class Toucher:
    """Drives programs/toucher.c."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self.region = int(process.stdout.readline().split()[1])

    def ask(self, letter, count):
        self.process.stdin.write(f"{letter} {count}\n")
        tid, start = map(int, self.process.stdout.readline().split())
        return Touched(tid, [start + page * PAGE + 8 for page in range(count)])

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0
