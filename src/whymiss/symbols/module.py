"""An ELF file of the program, with whatever is known about its source."""

from __future__ import annotations

import os
import struct
from functools import cached_property
from typing import TYPE_CHECKING

from whymiss.errors import WhymissError
from whymiss.symbols.debug_files import debug_file
from whymiss.symbols.demangle import demangle
from whymiss.symbols.descriptions import Location
from whymiss.symbols.elf import Elf, SymbolKind, load_elf, plainest
from whymiss.symbols.libraries import is_runtime
from whymiss.symbols.linked_libraries import library_at
from whymiss.symbols.stripped import with_symbols

if TYPE_CHECKING:
    from whymiss.symbols.debug_info import DebugInfo
    from whymiss.symbols.variables import SourceFrame

# How reading damaged debug info fails. The readers do not check each step for themselves.
DAMAGE = (LookupError, ValueError, ArithmeticError, RecursionError, ImportError, struct.error)


class _Reading:
    """A class, since contextlib's generators take longer than most of what is done inside."""

    has_failed = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, DAMAGE):
            return False
        self.has_failed = True
        return True


class Module:
    def __init__(self, path: str, elf: Elf) -> None:
        self.path = path
        self.name = os.path.basename(path)
        self.elf = with_symbols(elf)
        self.is_runtime = is_runtime(path)
        self._reading = _Reading()
        self._function_names: dict[int, str] = {}

    def reading(self) -> _Reading:
        """Damaged debug info ends the block and is noted. It costs names, never the profile."""
        return self._reading

    @property
    def is_damaged(self) -> bool:
        return self._reading.has_failed

    @cached_property
    def _debug_file(self) -> Elf | None:
        with self.reading():
            return debug_file(self.elf)
        return None

    @cached_property
    def symbol_file(self) -> Elf:
        """The file with the most symbols: the separate debug file, if this one is stripped."""
        return self.elf if self.elf.has_section(".symtab") else self._debug_file or self.elf

    @cached_property
    def debug_info(self) -> DebugInfo | None:
        """That of run-time libraries is left unread: it is large, and says nothing to act on."""
        if self.is_runtime or not self._debug_file:
            return None
        from whymiss.symbols.debug_info import DebugInfo  # pyelftools takes 25 ms to import

        with self.reading():
            info = DebugInfo(self._debug_file)
            return info if info.describes_own_code else None
        return None

    @property
    def needs_debug_info(self) -> str | None:
        return None if self.is_runtime or self.debug_info else self.path

    def frames_at(self, address: int) -> list[SourceFrame]:
        if self.debug_info:
            with self.reading():
                return self.debug_info.frames_at(address)
        return []

    def library_at(self, address: int) -> str | None:
        """The run-time library whose code this is, if that was linked into the file."""
        library = None if self.is_runtime else library_at(self.symbol_file, address)
        frames = self.frames_at(address) if library else []
        return library if all(frame.is_library for frame in frames) else None

    def function_name(self, start: int) -> str:
        if start not in self._function_names:
            with self.reading():
                function = self.debug_info.function_at(start) if self.debug_info else None
                if function and function.name:
                    return self._function_names.setdefault(start, function.name)
            symbols = self.symbol_file.symbols_spanning(SymbolKind.FUNCTION, start)
            name = demangle(plainest(symbol.name for symbol in symbols)) if symbols else ""
            self._function_names[start] = name or f"{self.name}+{start:#x}"
        return self._function_names[start]

    def locate(self, address: int) -> Location:
        """Code that was inlined from a library, such as operator[], is put at the user's line."""
        if library := self.library_at(address):
            return Location(self._enclosing(address), None, None, f"{self.path} ({library})")
        if self.debug_info:
            with self.reading():
                function, (file, line, _) = self.debug_info.own_line_at(address)
                name = (function and function.name) or self._enclosing(address)
                return self.location(name, file, line)
        return self.location(self._enclosing(address))

    def location(self, function: str, file: str = "", line: int = 0) -> Location:
        return Location(function, file or None, line or None, self.path)

    def place(self, address: int) -> str:
        """For code without a line: setup+0x1c, or xz+0x4f1c if it has no symbol either."""
        symbols = self.symbol_file.symbols_spanning(SymbolKind.FUNCTION, address)
        if not symbols:
            return f"{self.name}+{address:#x}"
        return f"{self._enclosing(address)}+{address - symbols[0].address:#x}"

    def _enclosing(self, address: int) -> str:
        if self.elf.is_in_plt(address):
            return f"PLT of {self.name}"
        return self.function_name(self.elf.function_at(address) or address)


class Modules(dict[str, Module | None]):
    """By path. None for code that has no file, or whose file has gone or is not ELF."""

    def __missing__(self, path: str) -> Module | None:
        try:
            self[path] = Module(path, load_elf(path))
        except WhymissError:
            self[path] = None
        return self[path]
