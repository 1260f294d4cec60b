"""Finds a program's debug info on this machine, where GDB would look for it."""

import importlib
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.symbols.elf import Elf, load_elf
from whymiss.symbols.elf_headers import string_at

SYSTEM_DIRECTORY = "/usr/lib/debug"
DIRECTORIES_VARIABLE = "WHYMISS_DEBUG_PATH"
BUILD_ID_OFFSET = 16  # past the note's three words and "GNU\0"
SHF_COMPRESSED = 0x800
COMPRESSION_HEADER = struct.Struct("<I4xQ8x")
ELFCOMPRESS_ZLIB = 1
GNU_COMPRESSION_HEADER_SIZE = 12
MOST_EXPANSION = 1032  # of deflate; a damaged header may claim any size


def has_dwarf(elf: Elf) -> bool:
    return elf.has_section(".debug_info") or elf.has_section(".zdebug_info")


def debug_file(elf: Elf) -> Elf | None:
    """The file itself if it has debug info, or else a separate one from the same build."""
    if has_dwarf(elf):
        return elf
    if (found := _with_build_id(build_id(elf))) and has_dwarf(found):
        return found
    if link := bytes(section(elf, ".gnu_debuglink")):
        name, checksum = string_at(link, 0), int.from_bytes(link[-4:], "little")
        home = Path(os.path.realpath(elf.path)).parent
        places = [home, home / ".debug", *(root / home.relative_to("/") for root in _roots())]
        for found in _load(place / name for place in places):
            if has_dwarf(found) and zlib.crc32(found.image) == checksum:
                return found
    return None


def supplement(debug: Elf) -> Elf | None:
    """The file into which dwz moved what several debug files had in common."""
    name, _, identity = bytes(section(debug, ".gnu_debugaltlink")).partition(b"\0")
    if not identity:
        return None
    beside = Path(os.path.realpath(debug.path)).parent / os.fsdecode(name)
    return _with_build_id(identity, beside)


def build_id(elf: Elf) -> bytes:
    return bytes(section(elf, ".note.gnu.build-id")[BUILD_ID_OFFSET:])


def section(elf: Elf, name: str) -> bytes | memoryview:
    """A section, decompressed. It is empty if there is none; ValueError if it cannot be read."""
    try:
        if header := elf.sections.get(name):
            data = elf.view(header)
            return _decompress(data) if header.flags & SHF_COMPRESSED else data
        if header := elf.sections.get(".z" + name[1:]):
            return zlib.decompress(elf.view(header)[GNU_COMPRESSION_HEADER_SIZE:])
    except (zlib.error, struct.error) as error:
        raise ValueError(f"{name} does not decompress") from error
    return b""


def _decompress(data: memoryview) -> bytes:
    method, size = COMPRESSION_HEADER.unpack_from(data)
    stream = data[COMPRESSION_HEADER.size :]
    if method == ELFCOMPRESS_ZLIB:
        return zlib.decompress(stream, bufsize=min(size, MOST_EXPANSION * len(stream)))
    zstandard = importlib.import_module("zstandard")
    try:
        # Linkers compress in parallel, into several frames.
        reader = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
        return bytes(reader.readall()[:size])
    except zstandard.ZstdError as error:
        raise zlib.error(error) from error


def _roots() -> list[Path]:
    chosen = os.environ.get(DIRECTORIES_VARIABLE, "").split(os.pathsep)
    return [Path(directory) for directory in (*chosen, SYSTEM_DIRECTORY) if directory]


def _with_build_id(identity: bytes, *first: Path) -> Elf | None:
    if not identity:
        return None
    digits = identity.hex()
    indexed = [root / ".build-id" / digits[:2] / f"{digits[2:]}.debug" for root in _roots()]
    return next((elf for elf in _load([*first, *indexed]) if build_id(elf) == identity), None)


def _load(paths: Iterable[Path]) -> Iterator[Elf]:
    for path in paths:
        try:
            yield load_elf(path)
        except WhymissError:
            continue
