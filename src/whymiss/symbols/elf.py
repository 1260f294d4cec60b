"""ELF files: their symbols, and where functions start.

Every run reads several libraries before the program's first instruction, so tables are viewed as
NumPy arrays. pyelftools takes a hundred times as long over the C library's symbols.
"""

import mmap
import os
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whymiss.errors import WhymissError
from whymiss.symbols.elf_headers import ElfHeaders, Stamp, string_at

PT_GNU_EH_FRAME = 0x6474E550
SHT_SYMTAB, SHT_DYNSYM = 2, 11
SHN_LORESERVE = 0xFF00
# Version 1, a 4-byte pointer to .eh_frame, a 4-byte count, then offsets from the header itself.
# This is the one form of .eh_frame_hdr that linkers write and that libgcc can search.
SEARCH_TABLE_HEADER = b"\x01\x1b\x03\x3b"
FDE_AUGMENTATION_OFFSET = 16
CFA_DEFINITIONS = (b"\x0c", b"\x0d", b"\x0e", b"\x0f")  # the opcodes DW_CFA_def_cfa*
PLT_SECTIONS = (".plt", ".plt.got", ".plt.sec")

UNWIND_ENTRY = struct.Struct("<IIi")  # its size, its CIE or 0 in one, its function relatively
SYMBOL_DTYPE = np.dtype(
    [
        ("name", "<u4"),
        ("info", "u1"),
        ("other", "u1"),
        ("section", "<u2"),
        ("address", "<u8"),
        ("size", "<u8"),
    ]
)


class SymbolKind(IntEnum):
    OBJECT = 1
    FUNCTION = 2
    THREAD_LOCAL = 6
    INDIRECT_FUNCTION = 10


class Symbol(NamedTuple):
    name: str
    address: int  # of a thread-local variable: its offset in the segment
    size: int


class SymbolTable:
    """The defined symbols of .symtab or .dynsym. Names are decoded only when asked for."""

    def __init__(self, entries: NDArray[Any], strings: bytes) -> None:
        defined = (entries["section"] > 0) & (entries["section"] < SHN_LORESERVE)
        self._entries = entries[defined]
        self._strings = strings
        self._by_kind: dict[SymbolKind, NDArray[Any]] = {}
        self._addresses: dict[SymbolKind, list[int]] = {}
        self._functions_like = cache(self._read_functions_like)

    def of_kind(self, kind: SymbolKind) -> NDArray[Any]:
        """The entries, by address."""
        if kind not in self._by_kind:
            entries = self._entries[self._entries["info"] & 0xF == kind]
            self._by_kind[kind] = entries[np.argsort(entries["address"], kind="stable")]
        return self._by_kind[kind]

    def decode(self, entries: NDArray[Any]) -> list[Symbol]:
        return [
            # In .symtab the linker appends the version: stdout@GLIBC_2.2.5.
            Symbol(string_at(self._strings, name).partition("@")[0], address, size)
            for name, _, _, _, address, size in entries.tolist()
        ]

    def spanning(self, kind: SymbolKind, address: int) -> list[Symbol]:
        """The last symbol at or before an address, with its aliases, if it reaches that far."""
        entries = self.of_kind(kind)
        if kind not in self._addresses:
            self._addresses[kind] = entries["address"].tolist()
        addresses = self._addresses[kind]
        end = bisect_right(addresses, address)
        start = bisect_left(addresses, addresses[end - 1]) if end else 0
        aliases = self.decode(entries[start:end])
        return [symbol for symbol in aliases if address < symbol.address + max(symbol.size, 1)]

    def function_named(self, name: str) -> int | None:
        wanted = os.fsencode(name)
        return self._functions_like(wanted[:2].ljust(2, b"\0")).get(wanted)

    @cached_property
    def _initials(self) -> NDArray[Any]:
        """The first two bytes of each function's name."""
        letters = np.frombuffer(self._strings or b"\0", np.uint8)
        starts = self.of_kind(SymbolKind.FUNCTION)["name"].astype(np.intp)
        first, second = (letters.take(at, mode="clip") for at in (starts, starts + 1))
        return first.astype(np.uint16) << 8 | second

    def _read_functions_like(self, initials: bytes) -> dict[bytes, int]:
        """Few names are ever asked for, and a C++ program has very many."""
        entries = self.of_kind(SymbolKind.FUNCTION)[self._initials == int.from_bytes(initials)]
        entries = entries[np.argsort(entries["info"], kind="stable")]  # globals override locals
        strings, find = self._strings, self._strings.find
        return {
            strings[start : find(b"\0", start)]: address
            for start, address in zip(
                entries["name"].tolist(), entries["address"].tolist(), strict=True
            )
        }


class Elf(ElfHeaders):
    def __init__(self, path: str, image: bytes | mmap.mmap, stamp: Stamp | None = None) -> None:
        super().__init__(path, image, stamp)
        self._tables: list[SymbolTable] = []
        sections = self._numbered_sections
        for section in sections:
            if section.kind in (SHT_SYMTAB, SHT_DYNSYM) and section.link < len(sections):
                data = self.contents(section)
                entries = np.frombuffer(data, SYMBOL_DTYPE, len(data) // SYMBOL_DTYPE.itemsize)
                self._tables.append(SymbolTable(entries, self.contents(sections[section.link])))

    def with_functions(self, functions: list[Symbol]) -> "Elf":
        """A copy that has these symbols too."""
        strings, entries = bytearray(), []
        for name, address, size in functions:
            entries.append((len(strings), SymbolKind.FUNCTION, 0, 1, address, size))
            strings += name.encode() + b"\0"
        copy = Elf(self.path, self.image)
        copy._tables.append(SymbolTable(np.array(entries, SYMBOL_DTYPE), bytes(strings)))
        return copy

    def symbols(self, kind: SymbolKind) -> list[Symbol]:
        """The defined symbols of one kind. Aliases are kept, and some may come twice."""
        return [symbol for table in self._tables for symbol in table.decode(table.of_kind(kind))]

    def symbols_spanning(self, kind: SymbolKind, address: int) -> list[Symbol]:
        return [symbol for table in self._tables for symbol in table.spanning(kind, address)]

    @cached_property
    def functions(self) -> dict[int, list[str]]:
        """The names of each function that has any, by its address."""
        functions: dict[int, list[str]] = {}
        for name, address, _ in dict.fromkeys(self.symbols(SymbolKind.FUNCTION)):
            functions.setdefault(address, []).append(name)
        return functions

    def names_at(self, address: int) -> list[str]:
        """The names of the function that starts at an address."""
        return self.functions.get(address, [])

    def lookup(self, name: str) -> int | None:
        """The address of a function that this file defines; never that of an ifunc resolver."""
        for table in self._tables:
            if (address := table.function_named(name)) is not None:
                return address
        return None

    @cached_property
    def indirect_functions(self) -> dict[str, int]:
        """The address of each ifunc's resolver."""
        return {name: address for name, address, _ in self.symbols(SymbolKind.INDIRECT_FUNCTION)}

    @cached_property
    def unwind_table(self) -> NDArray[np.int64]:
        """Rows of (start of a function, address of its entry in .eh_frame), in order."""
        segment = self._special_segments.get(PT_GNU_EH_FRAME)
        data = self._stored(segment.offset, segment.file_size) if segment else b""
        if not segment or len(data) < 12 or not data.startswith(SEARCH_TABLE_HEADER):
            return np.array(sorted(self._unwind_rows()), np.int64).reshape(-1, 2)
        count = min(int.from_bytes(data[8:12], "little"), (len(data) - 12) // 8)
        offsets = np.frombuffer(data, "<i4", 2 * count, 12).reshape(-1, 2)
        return offsets.astype(np.int64) + segment.address % 2**63

    def _unwind_rows(self) -> Iterator[tuple[int, int]]:
        """From .eh_frame itself, since GCC gives static programs no search table."""
        if not (section := self.sections.get(".eh_frame")) or section.address >= 2**62:
            return
        data, at = self.contents(section), 0
        while at + UNWIND_ENTRY.size <= len(data):
            size, common, offset = UNWIND_ENTRY.unpack_from(data, at)
            if size and common and self.read(start := section.address + at + 8 + offset, 1):
                yield start, section.address + at
            at += 4 + size

    @cached_property
    def function_starts(self) -> list[int]:
        """In order, from symbols and unwind entries, so also in a stripped file. No PLT stubs."""
        parts = [self.unwind_table[:, 0].astype(np.uint64)]
        parts += [table.of_kind(SymbolKind.FUNCTION)["address"] for table in self._tables]
        starts = np.sort(np.concatenate(parts))
        for plt in self._plts:
            starts = starts[(starts < plt.start) | (starts >= plt.stop)]
        return list(dict.fromkeys(starts.tolist()))

    @cached_property
    def _plts(self) -> list[range]:
        sections = filter(None, map(self.sections.get, PLT_SECTIONS))
        return [range(plt.address, plt.address + plt.size) for plt in sections]

    def is_in_plt(self, address: int) -> bool:
        """Whether it is among the stubs through which other files' functions are called."""
        return any(address in plt for plt in self._plts)

    def function_at(self, address: int) -> int | None:
        """The last function start at or before an address."""
        index = bisect_right(self.function_starts, address)
        return self.function_starts[index - 1] if index else None

    def function_end(self, address: int) -> int | None:
        """The first function start after an address."""
        index = bisect_right(self.function_starts, address)
        return self.function_starts[index] if index < len(self.function_starts) else None

    def unwind_entry(self, address: int) -> tuple[int, int] | None:
        """The last row of the unwind table that starts at or before an address."""
        index = bisect_right(self._unwind_starts, address)
        return tuple(self.unwind_table[index - 1].tolist()) if index else None

    @cached_property
    def _unwind_starts(self) -> list[int]:
        return list(self.unwind_table[:, 0].tolist())

    def is_fragment(self, start: int) -> bool:
        """Whether a function start is really a cold part, jumped to with its frame in place.

        The unwind entry of such a part moves the CFA before the first instruction.
        """
        row = self.unwind_entry(start)
        if not row or row[0] != start:
            return False
        size = 4 + int.from_bytes(self.read(row[1], 4), "little")
        body = self.read(row[1], size)[FDE_AUGMENTATION_OFFSET:]
        return bool(body) and body[1 + body[0] :][:1] in CFA_DEFINITIONS


def plainest(aliases: Iterable[str]) -> str:
    """The alias that a programmer would know: `environ`, not `__environ`."""
    return min(aliases, key=lambda name: (len(name) - len(name.lstrip("_")), len(name), name))


class _Successor(str):
    """The path of a file that has taken the place of another, as after a rebuild.

    Paths are the keys of code and data everywhere. This one reads the same and equals only itself.
    """

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other


_paths: dict[str, dict[tuple[int, int, int], str]] = {}  # by path, then by inode, time and size


def spell_successor(path: str) -> str:
    """Tells it from the earlier files at its path, where it has to be plain text."""
    return f"{path} (build {list(_paths[str(path)].values()).index(path) + 1})"


def load_elf(path: str | os.PathLike[str]) -> Elf:
    """Opens a file once, or again if it has been replaced since. Its `path` tells which."""
    path = str(os.fspath(path))
    try:
        status = os.stat(path)
        versions = _paths.setdefault(path, {})
        identity = status.st_ino, status.st_mtime_ns, status.st_size
        if identity not in versions:
            versions[identity] = _Successor(path) if versions else path
        return _load(versions[identity], status.st_size)
    except OSError as error:
        raise WhymissError(
            f"Cannot read {path} ({error.strerror}); check the path and its permissions."
        ) from None


@lru_cache(maxsize=512)
def _load(path: str, size: int) -> Elf:
    return Elf.from_file(path, size)
