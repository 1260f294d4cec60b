"""Keeps a command's translations in the user's cache, for the next time that it is run.

They come back as spare arenas, so each page of code is compared before its translation is used.
The numbers of sites and the hooks rest on the files' symbols as well, so if any file has been
touched since, nothing comes back.
"""

import os
from functools import cache
from itertools import chain
from pathlib import Path

import iced_x86
import msgspec

import whymiss
from whymiss import user_cache
from whymiss.capture.arena import ArenaPool, KeptArena
from whymiss.capture.choices import Choices
from whymiss.errors import WhymissError
from whymiss.events.controls import Controls
from whymiss.events.sites import CodeAddress, Sites
from whymiss.symbols.elf import load_elf
from whymiss.symbols.elf_headers import Stamp, stamp_of
from whymiss.symbols.stripped import is_nameless

OWN_PACKAGES = "capture", "events", "symbols"  # that have a say in what a translation is
WORTH_REWRITING = 1.1  # times as many sites as were kept

Place = tuple[int, int]  # a CodeAddress, with the index of its path


class _Entry(msgspec.Struct, array_like=True):
    files: list[tuple[bytes, Stamp | None]]  # code that has no file has a name in brackets
    functions: list[Place]
    site_paths: list[int]
    site_addresses: list[int]
    site_operands: list[int]
    site_table: bytes
    witnesses: list[tuple[Place, int]]
    witnesses_of: dict[int, dict[int, int]]
    arenas: list[KeptArena]


class Keeper:
    def __init__(self, pool: ArenaPool, sites: Sites, choices: Choices) -> None:
        self._pool = pool
        self._sites = sites
        self._controls = choices.controls
        self._witnesses = choices.witnesses
        self._key = b""  # empty if nothing is to be kept
        self._kept_sites = 0

    def restore(self, path: str, arguments: list[str]) -> None:
        """Before the command's first process is taken in."""
        controls, sites = self._controls, self._sites
        # The other controls look functions up as they are translated, perhaps in debug files.
        plain = Controls(start_paused=controls.start_paused, skip_seconds=controls.skip_seconds)
        is_fresh = len(sites.addresses) == len(sites.functions) == 1
        if controls != plain or not is_fresh or not user_cache.location():
            return
        try:
            purpose = os.path.abspath(path), arguments, controls, self._witnesses is not None
            self._key = ascii((_fingerprint(), purpose)).encode()
            data = user_cache.read(self._key)
            entry = data and msgspec.msgpack.decode(data, type=_Entry)
            paths = [_current_path(*file) for file in entry.files] if entry else []
        except (OSError, WhymissError, msgspec.DecodeError):
            return
        if entry and all(paths):
            self._take_in(entry, paths)

    def _take_in(self, entry: _Entry, paths: list[str]) -> None:
        for path, address in entry.functions:
            self._sites.function(CodeAddress(paths[path], address))
        places = zip(map(paths.__getitem__, entry.site_paths), entry.site_addresses, strict=True)
        self._sites.extend(places, entry.site_operands, entry.site_table)
        self._kept_sites = len(entry.site_paths) + len(entry.functions)
        if self._witnesses is not None:
            for (path, address), unit in entry.witnesses:
                self._witnesses.add(CodeAddress(paths[path], address), unit)
            self._witnesses.of.update({paths[path]: of for path, of in entry.witnesses_of.items()})
        self._pool.restore(entry.arenas)

    def save(self) -> None:
        """Once every process has ended."""
        sites, witnesses = self._sites, self._witnesses
        has_grown = len(sites.addresses) + len(sites.functions) > WORTH_REWRITING * self._kept_sites
        if not self._key or not has_grown or not (arenas := self._pool.keep()):
            return
        places = chain(sites.functions[1:], sites.addresses[1:])  # witnesses are in those functions
        paths = {path: number for number, path in enumerate({each.path for each in places})}
        try:
            files = [(os.fsencode(path), _stamp(path)) for path in paths]
        except WhymissError:
            return
        counted = (
            zip(witnesses.addresses[1:], witnesses.units[1:], strict=True) if witnesses else ()
        )
        entry = _Entry(
            files,
            [(paths[path], address) for path, address in sites.functions[1:]],
            [paths[path] for path, _ in sites.addresses[1:]],
            [address for _, address in sites.addresses[1:]],
            sites.operands,
            sites.table[1 : len(sites.addresses)].tobytes(),
            [((paths[path], address), unit) for (path, address), unit in counted],
            {paths[path]: of for path, of in witnesses.of.items() if of} if witnesses else {},
            arenas,
        )
        user_cache.write(self._key, msgspec.msgpack.encode(entry))


def _stamp(path: str) -> Stamp | None:
    """Of the file as it was read. Raises WhymissError if that will not tell enough."""
    if path.startswith("["):
        return None
    elf = load_elf(path)
    if elf.path != path or is_nameless(elf):  # then its symbols come from other files
        raise WhymissError(f"{path} cannot be kept.")
    return elf.stamp


def _current_path(name: bytes, stamp: Stamp | None) -> str:
    """The key that this process has for a file; empty if it is not as it was."""
    if stamp is None:
        return os.fsdecode(name)
    elf = load_elf(os.fsdecode(name))
    return elf.path if stamp == elf.stamp == stamp_of(os.stat(name)) else ""


@cache
def _fingerprint() -> list[object]:
    """Changes with the translator's own code, and with the kernel's, whose vDSO has no file."""
    stamps: list[object] = [os.uname().release, os.uname().version]
    directories = [str(Path(whymiss.__file__).parent / name) for name in OWN_PACKAGES]
    for directory in directories:
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            if not entry.is_dir():
                stamps.append((entry.name, *stamp_of(entry.stat())))
            elif entry.name != "__pycache__":
                directories.append(entry.path)
    return [*stamps, stamp_of(os.stat(iced_x86.__file__))]
