"""Drives Names as the pipeline does, but over a program that runs natively and stops itself."""

import os
import socket
import struct
import subprocess
from bisect import bisect_right
from pathlib import Path

import pytest
from driver import started

from whymiss.events.objects import Origin, Storage
from whymiss.events.sites import CodeAddress, Sites
from whymiss.symbols.elf import load_elf
from whymiss.symbols.names import Names
from whymiss.symbols.snapshot import Snapshot

REPORT = struct.Struct("<Qq9Q32Q")
REGISTERS = ["rip", "rsp", "rbp", "rbx", "r12", "r13", "r14", "r15", "fs_base"]
LARGE = 1 << 16


class Watched:
    """A finished run. It is its own address space, and tells objects apart by their first size."""

    def __init__(self, command, stopper, pauses):
        self.sites = Sites()
        self.names = Names(self.sites)
        self.origins = [Origin(Storage.UNKNOWN)]
        self.sizes = {}
        self.blocks = {}
        self._stopper = str(stopper)
        ours, theirs = socket.socketpair()
        environment = os.environ | {
            "LD_PRELOAD": self._stopper,
            "STOPPER_CHANNEL": str(theirs.fileno()),
        }
        options = {"env": environment, "pass_fds": [theirs.fileno()], "stdout": subprocess.DEVNULL}
        with ours, started(command, **options) as process:
            theirs.close()
            self._follow(process.pid, ours, pauses)
            assert process.wait() == 0

    def _follow(self, pid, channel, pauses):
        allocations, freed = 0, set()
        while report := channel.recv(REPORT.size, socket.MSG_WAITALL):
            block, size, *words = REPORT.unpack(report)
            if not allocations:
                self._read_maps(pid)
            if size >= 0:
                allocations += 1
                self._allocate(block, size, words[len(REGISTERS) :])
                pause = allocations.bit_count() == 1
            else:
                old_size, object = self.blocks.get(block, (0, 0))
                pause = not block or (old_size >= LARGE and object not in freed)
                freed.add(object)
            if pause and pauses:
                registers = dict(zip(REGISTERS, words, strict=False))
                self.names.observe(pid, self.modules, Snapshot(registers), self, self.origins)
            if size < 0:
                self.blocks.pop(block, None)
            channel.send(b"!")

    def _read_maps(self, pid):
        self._code, self.modules = [], []
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, protection, offset, _, _, *path = line.split()
            if "x" in protection and path and path[0].startswith("/"):
                start, end = (int(part, 16) for part in span.split("-"))
                self.modules.append((path[0], load_elf(path[0]).bias(start, int(offset, 16))))
                self._code.append((range(start, end), *self.modules[-1]))

    def _allocate(self, block, size, returns):
        calls = tuple(
            self.sites.site(CodeAddress(path, call_before(path, address - bias)), 0, 8, 0, 0)
            for address in returns
            for span, path, bias in self._code
            if address in span and path != self._stopper
        )
        origin = Origin(Storage.HEAP, calls=calls)
        if origin not in self.sizes:
            self.origins.append(origin)
            self.sizes[origin] = size
        self.blocks[block] = size, self.origins.index(origin)

    def block_at(self, address):
        starts = sorted(self.blocks)
        for start in starts[: bisect_right(starts, address)][-1:]:
            size, object = self.blocks[start]
            if address < start + size:
                return start, size, object
        return None

    def live_objects(self):
        return {object for _, object in self.blocks.values()}

    def objects(self, size):
        """(number, origin) of those whose first block had this size."""
        return [pair for pair in enumerate(self.origins) if self.sizes.get(pair[1]) == size]

    def named(self, size):
        return {self.names.describe(origin).name for _, origin in self.objects(size)}


def call_before(path, return_address):
    code = load_elf(path).read(return_address - 7, 7)
    if code[2] == 0xE8:
        return return_address - 5
    return return_address - next((n for n in (6, 2, 3, 4, 7) if code[7 - n] == 0xFF), 1)


@pytest.fixture(scope="session")
def programs():
    return Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def watch(build, programs):
    """watch(program, pauses=True) runs a program to its end and returns a Watched."""
    stopper = build(programs / "stopper.c", "-O2", "-shared", "-fPIC")
    return lambda *command, pauses=True: Watched(command, stopper, pauses)
