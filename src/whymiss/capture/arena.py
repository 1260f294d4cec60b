"""A process's shared memory and the translations in it, which can pass on to another process.

Shell scripts and builds run the same few programs over and over, at the same addresses.
"""

import ctypes
import mmap
import os
from typing import NamedTuple

from whymiss.capture.choices import Choices
from whymiss.capture.code_map import CodeMap, KeptPages
from whymiss.capture.layout import ARENA_SIZE, CHANNELS_OFFSET, MIB, RINGS_OFFSET, Channel, Header
from whymiss.capture.memory import ProcessMemory
from whymiss.capture.shared_memory import SharedFile
from whymiss.capture.x86.translator import KeptTranslations, Translator
from whymiss.events.sites import Sites

MAX_SPARE_ARENAS = 24
MAX_SPARE_CODE = 128 * MIB  # in all; some of it is dead, and only a fresh arena sheds that


class KeptArena(NamedTuple):
    executable: bytes
    pages: list[KeptPages]
    translations: KeptTranslations


class Arena:
    def __init__(self, executable: str, sites: Sites, choices: Choices, notes: set[str]) -> None:
        self.executable = executable
        self.file = SharedFile("whymiss-arena", ARENA_SIZE)
        self.header = Header.from_buffer(self.file.view)
        self._code_map = CodeMap(self.header, sites, choices)
        self.translator = Translator(
            self.file.view, self._code_map, sites, notes, choices.witnesses
        )

    def attach(self, memory: ProcessMemory) -> None:
        for page in self._code_map.attach(memory):
            self.translator.forget(page, mmap.PAGESIZE)

    def keep(self) -> KeptArena:
        return KeptArena(
            os.fsencode(self.executable), self._code_map.keep(), self.translator.keep()
        )

    def restore(self, kept: KeptArena) -> None:
        self._code_map.restore(kept.pages)
        self.translator.restore(kept.translations)

    def clear_channels(self) -> None:
        size = self.header.channel_count * ctypes.sizeof(Channel)
        ctypes.memset(self.file.address + CHANNELS_OFFSET, 0, size)
        self.header.channel_count = self.header.arrivals = 0
        for flags in Header.calls, Header.stirs:
            ctypes.memset(self.file.address + flags.offset, 0, flags.size)
        self.file.discard_from(RINGS_OFFSET)


class ArenaPool:
    def __init__(self, sites: Sites, choices: Choices, notes: set[str]) -> None:
        self._choices = choices
        self._sites = sites
        self._notes = notes
        self._spare: list[Arena] = []  # the least recently used first

    def take(self, executable: str, memory: ProcessMemory) -> Arena:
        matching = [arena for arena in self._spare if arena.executable == executable]
        if matching:
            arena = max(matching, key=lambda arena: arena.translator.code_size)
            self._spare.remove(arena)
        else:
            arena = Arena(executable, self._sites, self._choices, self._notes)
        arena.attach(memory)
        return arena

    def give_back(self, arena: Arena) -> None:
        if self._choices.controls.replacements:  # those are bound to a process as it is translated
            arena.file.close()
            return
        arena.clear_channels()
        spare = self._spare
        spare.append(arena)
        while (
            len(spare) > MAX_SPARE_ARENAS
            or sum(arena.translator.code_size for arena in spare) > MAX_SPARE_CODE
        ):
            spare.pop(0).file.close()

    def keep(self) -> list[KeptArena]:
        """A note is made as code is translated, so a later run would lack it."""
        return [arena.keep() for arena in self._spare if not arena.translator.has_noted]

    def restore(self, kept: list[KeptArena]) -> None:
        for each in kept:
            arena = Arena(os.fsdecode(each.executable), self._sites, self._choices, self._notes)
            self._spare.append(arena)
            arena.restore(each)

    def close(self) -> None:
        while self._spare:
            self._spare.pop().file.close()
