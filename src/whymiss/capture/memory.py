"""Reads a followed process's memory and its list of mappings."""

import contextlib
import ctypes
import os
import struct
from array import array

from whymiss.capture.shared_memory import libc
from whymiss.errors import WhymissError
from whymiss.kernel.files import Mapping, parse_mappings
from whymiss.symbols.elf import Elf, load_elf

PATH_MAX = 4096
IOV_MAX = 1024
MAX_MODULES = 65536
LINK_MAP = struct.Struct("<Q16xQ")  # l_addr and l_next

_process_vm_readv = libc.process_vm_readv
_process_vm_readv.argtypes = [ctypes.c_long] * 6


class ProcessMemory:
    """Opened at the start, since a process may later forbid that with PR_SET_DUMPABLE."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._maps = open(f"/proc/{pid}/maps", "rb", buffering=0)  # noqa: SIM115
        self._memory = open(f"/proc/{pid}/mem", "r+b", buffering=0)  # noqa: SIM115

    def close(self) -> None:
        self._maps.close()
        self._memory.close()

    def read(self, address: int, size: int) -> bytes:
        """Stops short at memory that is not mapped."""
        try:
            return os.pread(self._memory.fileno(), size, address)
        except (OSError, OverflowError):
            return b""

    def read_words(self, addresses: list[int]) -> list[int | None]:
        """A container may refuse the quick way."""
        quick = zip(addresses, read_words(self._pid, addresses), strict=True)
        return [self._read_word(address) if word is None else word for address, word in quick]

    def _read_word(self, address: int) -> int | None:
        data = self.read(address, 8)
        return int.from_bytes(data, "little") if len(data) == 8 else None

    def write_word(self, address: int, value: int) -> None:
        """Does nothing if the memory or the process has gone."""
        with contextlib.suppress(OSError):
            os.pwrite(self._memory.fileno(), value.to_bytes(8, "little"), address)

    def modules(self) -> dict[Elf, int]:
        """Each with its bias: the program, and then libraries downwards, as they were mapped."""
        code = [mapping for mapping in self.mappings() if mapping.is_executable]
        modules = {}
        for start, _, _, offset, path in code[:1] + code[:0:-1]:
            with contextlib.suppress(WhymissError):
                elf = load_elf(path)
                modules[elf] = elf.bias(start, offset)
        return modules

    def read_path(self, address: int) -> str:
        return os.fsdecode(self.read(address, PATH_MAX).partition(b"\0")[0])

    def mappings(self) -> list[Mapping]:
        self._maps.seek(0)
        try:
            return parse_mappings(self._maps.readall())
        except ProcessLookupError:
            return []

    def load_order(self, link_map: int) -> list[int]:
        """The bias of each module, in the order of the loader's list."""
        biases: list[int] = []
        while len(entry := self.read(link_map, LINK_MAP.size)) == LINK_MAP.size:
            bias, link_map = LINK_MAP.unpack(entry)
            biases.append(bias)
            if len(biases) == MAX_MODULES:
                break
        return biases


def read_words(pid: int, addresses: list[int]) -> list[int | None]:
    """Many at a call. None for one that cannot be read."""
    words: list[int | None] = []
    while batch := addresses[len(words) : len(words) + IOV_MAX]:
        values = array("Q", batch)
        local = array("Q", (values.buffer_info()[0], 8 * len(batch)))
        remote = array("Q", (0, 8)) * len(batch)
        remote[::2] = values
        vectors = local.buffer_info()[0], 1, remote.buffer_info()[0], len(batch)
        count = max(_process_vm_readv(pid, *vectors, 0), 0) // 8
        words += [*values[:count], None][: len(batch)]
    return words
