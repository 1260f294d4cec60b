"""Times pairs of lines in this process's own memory. It only reads them, and few times each."""

import contextlib
import os

import numpy as np
from iced_x86 import Code, Instruction, Register
from numpy.typing import NDArray

from whymiss.capture.x86 import assembler as x86
from whymiss.capture.x86.assembler import Memory
from whymiss.errors import WhymissError
from whymiss.machine.calibration.buffers import (
    HUGE_PAGE,
    PAGE,
    Buffer,
    bytes_in_huge_pages,
    free_memory,
)
from whymiss.machine.calibration.kernels import Kernel
from whymiss.machine.dram_map.solver import (
    HUGE_BIT,
    Addresses,
    Solution,
    Space,
    solve,
    widest_space,
)
from whymiss.machine.units import format_size, parse_size

_MEMORY = 2 << 30
_LEAST_MEMORY = 16 << 20
_BATCH = 64  # pairs that take turns
_FRAME = (1 << 55) - 1  # in an entry of pagemap


def _pair_kernel() -> Kernel:
    """Each trip takes a record of two addresses, and puts the ticks that they took after them."""
    record, first, second, start = Register.RSI, Register.R8, Register.R9, Register.R10
    fence, barrier, clock = (
        x86.encode(Instruction.create(code)) for code in (Code.LFENCE, Code.MFENCE, Code.RDTSC)
    )
    body = [x86.load(first, Memory(record)), x86.load(second, Memory(record, 8))]
    for line in first, second:
        body.append(x86.encode(Instruction.create_mem(Code.CLFLUSH_M8, Memory(line).operand())))
    body += barrier, fence, clock, fence, x86.move(start, Register.RAX)
    body += x86.load(first, Memory(first)), x86.load(second, Memory(second)), fence, clock
    body.append(x86.between(Code.SUB_R32_RM32, Register.EAX, x86.low_32(start)))
    body += x86.store(Memory(record, 16), Register.RAX), x86.add(record, 24)
    return Kernel(b"".join(body))


def _bytes(size: str | None) -> int:
    most = max((free_memory() or _MEMORY) // 2, _LEAST_MEMORY)
    if size is None:
        return min(_MEMORY, most)
    with contextlib.suppress(ValueError):
        if _LEAST_MEMORY <= parse_size(size) <= most:
            return parse_size(size)
    raise WhymissError(
        f"--memory is {size!r:.40}; give a size from {format_size(_LEAST_MEMORY)} to "
        f"{format_size(most)}, which is half of what is free."
    )


class HostMemory:
    def __init__(self, size: str | None = None) -> None:
        before = bytes_in_huge_pages()
        self._buffer = Buffer(_bytes(size) & -HUGE_PAGE, huge=True).touched()
        if 2 * (bytes_in_huge_pages() - before) < self._buffer.size:
            raise WhymissError(
                "Linux gave too few huge pages, without which no address bit is known; write "
                "madvise to /sys/kernel/mm/transparent_hugepage/enabled, or free some memory."
            )
        start = self._buffer.address
        self.pages = np.arange(start, start + self._buffer.size, HUGE_PAGE, dtype=np.uint64)
        self._kernel = _pair_kernel()

    def time(self, first: Addresses, second: Addresses, rounds: int) -> NDArray[np.float64]:
        """Each line is also timed alone, in the same round: lines differ, and speeds drift."""
        excess = []
        for start in range(0, len(first), _BATCH):
            one, other = first[start : start + _BATCH], second[start : start + _BATCH]
            records = np.zeros((rounds, 3, len(one), 3), np.uint64)
            records[..., 0], records[..., 1] = [one, one, other], [other, one, other]
            self._kernel(records.size // 3, records.ctypes.data)
            both, *alone = np.median(records[..., 2], axis=0)
            excess.append(both - np.maximum(*alone))
        return np.concatenate(excess)

    def physical_pages(self) -> dict[int, int]:
        """The virtual address of each huge page, by its physical one. Only root is shown any."""
        try:
            with open("/proc/self/pagemap", "rb", buffering=0) as file:
                size, offset = self._buffer.size // PAGE * 8, self._buffer.address // PAGE * 8
                entries = np.frombuffer(os.pread(file.fileno(), size, offset), np.uint64)
        except OSError:
            return {}
        addresses = (entries & _FRAME).reshape(len(self.pages), -1) * PAGE
        is_whole = (np.diff(addresses) == PAGE).all(axis=1) & (addresses[:, 0] % HUGE_PAGE == 0)
        return dict(
            zip(addresses[is_whole, 0].tolist(), self.pages[is_whole].tolist(), strict=True)
        )


def map_host(memory: HostMemory) -> list[Solution]:
    """Each attempt; the last is the result.

    The first is across huge pages, if their frames are known. It fails where they are not the
    DRAM's own, as in a virtual machine, or where the higher bits are not merely XORed.
    """
    attempts = []
    if virtual := memory.physical_pages():
        physical, pages = np.array(sorted(virtual.items()), np.uint64).T

        def translate(addresses: Addresses) -> Addresses:
            starts: Addresses = pages[np.searchsorted(physical, addresses, "right") - 1]
            return starts + addresses % HUGE_PAGE

        if (space := widest_space(physical)).bits > HUGE_BIT:
            attempts.append(
                solve(space, lambda a, b, n: memory.time(translate(a), translate(b), n))
            )
    if not attempts or not attempts[0].masks:
        attempts.append(solve(Space(memory.pages, HUGE_BIT), memory.time))
    return attempts
