"""What is known of a process's executable memory: whose code it is and where functions start."""

import os
from bisect import bisect_right
from functools import lru_cache
from mmap import PAGESIZE
from typing import NamedTuple

from whymiss.capture.choices import NO_EXTRAS, Choices, Extra
from whymiss.capture.hooks import Hook, hooks_in, is_openmp_runtime
from whymiss.capture.layout import Header, Reason
from whymiss.capture.memory import ProcessMemory
from whymiss.capture.replacer import Replacer
from whymiss.errors import WhymissError
from whymiss.events.sites import CodeAddress, SiteFlag, Sites
from whymiss.kernel.files import Mapping
from whymiss.symbols.elf import Elf, load_elf
from whymiss.symbols.linked_libraries import linked_libraries
from whymiss.symbols.string_functions import string_functions
from whymiss.symbols.stripped import with_symbols

GENERATED = "[generated code]"
# These may leave for another translation, and the hooks before them then run twice.
FIRST_HOOKS = {Reason.SCOPE_ENTRY: -2, Reason.REPLACED_ENTRY: -1}


class Function(NamedTuple):
    number: int
    start: int  # 0 in code that has no known functions
    end: int
    has_frame: bool = False  # whether the stack pointer at its start is that of a call
    hooks: tuple[Hook, ...] = ()
    site_flags: int = 0
    extras: Extra = NO_EXTRAS
    is_openmp: bool = False  # whether it belongs to an OpenMP runtime


class _Landmarks(NamedTuple):
    hooks: dict[int, Hook]
    string_functions: set[int]
    openmp: list[range]


@lru_cache(maxsize=512)
def _landmarks(elf: Elf) -> _Landmarks:
    openmp = [span for name, span in linked_libraries(elf).items() if is_openmp_runtime(name)]
    whole = [range(2**64)] if is_openmp_runtime(elf.path) else []
    return _Landmarks(hooks_in(elf), string_functions(elf), whole or openmp)


def _file_of(mapping: Mapping) -> tuple[Elf | None, str]:
    """With the path that its code goes by."""
    try:
        elf = with_symbols(load_elf(mapping.path))
    except WhymissError:
        return None, mapping.path if mapping.path.startswith("[") else GENERATED
    return elf, elf.path


class Region:
    """An executable mapping."""

    def __init__(
        self, mapping: Mapping, sites: Sites, choices: Choices, replacer: Replacer
    ) -> None:
        self._replacer = replacer
        self.mapping = mapping
        self.start, self.end = mapping.start, mapping.end
        # Such code can change with no system call to give warning.
        self.volatile = "w" in mapping.permissions or "s" in mapping.permissions
        self._sites = sites
        self._choices = choices
        self.elf, self.path = _file_of(mapping)
        self.bias = self.elf.bias(mapping.start, mapping.offset) if self.elf else mapping.start
        self._functions: dict[int, Function] = {}

    def function_at(self, pc: int) -> Function:
        starts = self.elf.function_starts if self.elf else []
        index = bisect_right(starts, pc - self.bias)
        if index not in self._functions:
            end = min(starts[index] + self.bias, self.end) if index < len(starts) else self.end
            self._functions[index] = self._describe(starts[index - 1] if index else None, end)
        return self._functions[index]

    def is_in_plt(self, pc: int) -> bool:
        return bool(self.elf and self.elf.is_in_plt(pc - self.bias))

    def _describe(self, start: int | None, end: int) -> Function:
        number = self._sites.function(CodeAddress(self.path, start or 0))
        extras = self._choices.extras(self.elf, start)
        if start is None or not self.elf:
            return Function(number, 0, end, extras=extras)
        landmarks, has_frame = _landmarks(self.elf), not self.elf.is_fragment(start)
        hooks = self._choices.hooks(self.elf, start) + self._replacer.hooks(self.elf, start)
        hooks += [landmarks.hooks[start]] if start in landmarks.hooks else []
        hooks.sort(key=lambda hook: FIRST_HOOKS.get(hook.reason, 0))
        return Function(
            number,
            start + self.bias,
            end,
            has_frame,
            tuple(hooks),
            int(SiteFlag.CHARGE_CALLER) if start in landmarks.string_functions else 0,
            extras,
            any(start in span for span in landmarks.openmp),
        )


class KeptPages(NamedTuple):
    """Those of one mapping."""

    start: int
    end: int
    permissions: str
    offset: int
    path: bytes
    pages: dict[int, bytes]


class CodeMap:
    """Lists its regions in the arena too, so that the runtime knows which unmappings matter."""

    def __init__(self, header: Header, sites: Sites, choices: Choices) -> None:
        self._header = header
        self._sites = sites
        self._choices = choices
        self._regions: list[Region] = []
        # As each was when first read, with the key of its file.
        self._pages_read: dict[int, tuple[Mapping, str, bytes]] = {}

    def attach(self, memory: ProcessMemory) -> list[int]:
        """Turns to another process. Returns the pages of code that are not the same there."""
        self._memory = memory
        self._replacer = Replacer(self._choices, self._header, memory)
        self._regions.clear()
        if not self._pages_read:
            return []
        regions = [self._region(each) for each in memory.mappings() if each.is_executable]
        present = {(region.mapping, region.path) for region in regions}
        return [
            page
            for page, (mapping, path, contents) in self._pages_read.items()
            if (mapping, path) not in present or memory.read(page, PAGESIZE) != contents
        ]

    def keep(self) -> list[KeptPages]:
        mappings: dict[Mapping, dict[int, bytes]] = {}
        for page, (mapping, _, contents) in self._pages_read.items():
            mappings.setdefault(mapping, {})[page] = contents
        return [KeptPages(*m[:-1], os.fsencode(m.path), pages) for m, pages in mappings.items()]

    def restore(self, kept: list[KeptPages]) -> None:
        """The files must be as they were. attach() sees to the pages."""
        for start, end, permissions, offset, path, pages in kept:
            mapping = Mapping(start, end, permissions, offset, os.fsdecode(path))
            _, key = _file_of(mapping)
            self._watch(start, end)
            self._pages_read |= {page: (mapping, key, contents) for page, contents in pages.items()}

    def read(self, region: Region, pc: int, size: int) -> bytes:
        for page in range(pc & -PAGESIZE, min(pc + size, region.end), PAGESIZE):
            if page not in self._pages_read:
                self._pages_read[page] = (
                    region.mapping,
                    region.path,
                    self._memory.read(page, PAGESIZE),
                )
        return self._memory.read(pc, size)

    def region_at(self, pc: int) -> Region | None:
        for region in self._regions:
            if region.start <= pc < region.end:
                return region
        for mapping in self._memory.mappings():
            if mapping.start <= pc < mapping.end and mapping.is_executable:
                self._watch(mapping.start, mapping.end)
                self._regions.append(self._region(mapping))
                return self._regions[-1]
        return None

    def _region(self, mapping: Mapping) -> Region:
        return Region(mapping, self._sites, self._choices, self._replacer)

    def forget(self, start: int, end: int) -> None:
        self._regions = [r for r in self._regions if r.end <= start or end <= r.start]
        for page in [page for page in self._pages_read if start <= page < end]:
            del self._pages_read[page]
        # Only a range that is gone entirely may be dropped: blocks from the rest of it live on.
        ranges = self._header.code_ranges
        for at in range(0, 2 * self._header.code_range_count, 2):
            if start <= ranges[at] and ranges[at + 1] <= end:
                ranges[at + 1] = 0

    def _watch(self, start: int, end: int) -> None:
        """Entries stay where they are, since other threads read them meanwhile."""
        header = self._header
        ranges = header.code_ranges
        used = ranges[: 2 * header.code_range_count]
        starts, ends = used[::2], used[1::2]
        if any(low <= start and end <= high for low, high in zip(starts, ends, strict=True)):
            return
        index = ends.index(0) if 0 in ends else len(ends)
        if 2 * index == len(ranges):  # the list is full, so let its last entry match everything
            index, start, end = index - 1, 0, 2**64 - 1
        ranges[2 * index : 2 * index + 2] = start, end
        header.code_range_count = max(len(ends), index + 1)
