"""The ring through which the kernel delivers one CPU's records."""

import ctypes
import mmap

from whymiss.sampling.refusals import Refusal, sysctl

HEAD, TAIL = 1024, 1032  # offsets in perf_event_mmap_page


class Ring:
    """x86 keeps loads in order, and stores after loads, so head and tail need no fences."""

    def __init__(self, descriptor: int, size: int) -> None:
        """The size is a power of two, and a page or more."""
        self._size = size
        self._memory = mmap.mmap(descriptor, mmap.PAGESIZE + size)
        self._head = ctypes.c_uint64.from_buffer(self._memory, HEAD)
        self._tail = ctypes.c_uint64.from_buffer(self._memory, TAIL)

    def head(self) -> int:
        return self._head.value

    def read(self, head: int) -> bytes:
        """Whole records, up to a value that `head` has returned."""
        start, length = self._tail.value % self._size, head - self._tail.value
        first = min(length, self._size - start)
        data = self._bytes(start, first) + self._bytes(0, length - first)
        self._tail.value = head
        return data

    def close(self) -> None:
        del self._head, self._tail
        self._memory.close()

    def _bytes(self, start: int, length: int) -> bytes:
        return self._memory[mmap.PAGESIZE + start : mmap.PAGESIZE + start + length]


class NoRoom(Refusal):
    def __init__(self, size: int) -> None:
        cause = f"The kernel will not lock {size >> 10} KiB a CPU for samples"
        remedy = "end your other profilers, or allow more with"
        super().__init__(cause, remedy, sysctl("kernel.perf_event_mlock_kb", (size >> 10) + 2048))
