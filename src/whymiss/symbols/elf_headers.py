"""The segments and sections of ELF files. No NumPy, which would delay a command's start."""

import mmap
import os
import struct
from enum import IntFlag
from typing import NamedTuple, Self

from whymiss.errors import WhymissError

PAGE_SIZE = 4096
# A copy outlasts a file that is overwritten in place, as by cp, but a mapping is quicker to make.
MAX_COPIED_SIZE = 16 << 20
IDENTITY = b"\x7fELF\x02\x01"  # 64 bits, little endian
EM_X86_64 = 62
PT_LOAD, PT_INTERP, PT_TLS = 1, 3, 7
SHT_NOBITS = 8

FILE_HEADER = struct.Struct("<18xH4xQQQ8xHxxHH")
PROGRAM_HEADER = struct.Struct("<IIQQ8xQQQ")
SECTION_HEADER = struct.Struct("<IIQQQQI20x")


class SegmentFlag(IntFlag):
    EXECUTE = 1
    WRITE = 2
    READ = 4


class Segment(NamedTuple):
    address: int
    offset: int
    file_size: int
    memory_size: int
    flags: int
    alignment: int


class Section(NamedTuple):
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


# Tells a file from any other, and from itself before a change: nobody can set its ctime back.
Stamp = tuple[int, int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class ElfHeaders:
    """An x86-64 executable, library or debug file. Addresses are the file's, without a bias."""

    def __init__(self, path: str, image: bytes | mmap.mmap, stamp: Stamp | None = None) -> None:
        self.path = path
        self.stamp = stamp
        self.image = image
        self.segments: list[Segment] = []  # those that are loaded
        self.sections: dict[str, Section] = {}
        self._special_segments: dict[int, Segment] = {}
        self._numbered_sections: list[Section] = []
        if image[: len(IDENTITY)] != IDENTITY or len(image) < FILE_HEADER.size:
            raise _foreign(path)
        machine, self.entry, *headers = FILE_HEADER.unpack_from(image)
        if machine != EM_X86_64:
            raise _foreign(path)
        segments_at, sections_at, segment_count, section_count, names_index = headers
        if segments_at + segment_count * PROGRAM_HEADER.size > len(image):
            raise WhymissError(f"{path} is cut short; build or install it again.")
        self._read_segments(segments_at, segment_count)
        # A program runs without its section headers, so it is profiled without them too.
        sections_end = sections_at + section_count * SECTION_HEADER.size
        if names_index < section_count and sections_end <= len(image):
            self._read_sections(sections_at, sections_end, names_index)

    @classmethod
    def from_file(cls, path: str, size: int) -> Self:
        if size < FILE_HEADER.size:  # also devices and pipes, whose opening could block
            raise _foreign(path)
        with open(path, "rb") as file:
            stamp = stamp_of(os.fstat(file.fileno()))
            if size <= MAX_COPIED_SIZE:
                return cls(path, file.read(), stamp)
            return cls(path, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ), stamp)

    def _read_segments(self, start: int, count: int) -> None:
        headers = self.image[start : start + count * PROGRAM_HEADER.size]
        for kind, flags, offset, address, stored, size, align in PROGRAM_HEADER.iter_unpack(
            headers
        ):
            segment = Segment(address, offset, stored, size, flags, max(align, 1))
            if kind == PT_LOAD:
                self.segments.append(segment)
            else:
                self._special_segments[kind] = segment

    def _read_sections(self, start: int, end: int, names_index: int) -> None:
        headers = list(SECTION_HEADER.iter_unpack(self.image[start:end]))
        self._numbered_sections = sections = [Section(*header[1:]) for header in headers]
        names = self.contents(sections[names_index])
        for header, section in zip(headers, sections, strict=True):
            self.sections[string_at(names, header[0])] = section

    def view(self, section: Section) -> memoryview:
        """A section as it is stored, so perhaps compressed."""
        size = 0 if section.kind == SHT_NOBITS else section.size
        return memoryview(self.image)[section.offset : section.offset + size]

    def contents(self, section: Section) -> bytes:
        return bytes(self.view(section))

    def _stored(self, offset: int, size: int) -> bytes:
        return self.image[offset : offset + size]

    @property
    def linked_names(self) -> bytes:
        """Of the libraries and symbols that it needs or offers, each between zeros."""
        return self.contents(self.sections[".dynstr"]) if self.has_section(".dynstr") else b""

    def has_section(self, name: str) -> bool:
        return name in self.sections

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes: fewer where the segment's stored part ends, none outside it."""
        for segment in self.segments:
            into = address - segment.address
            if 0 <= into < segment.file_size:
                return self._stored(segment.offset + into, min(size, segment.file_size - into))
        return b""

    def bias(self, map_start: int, file_offset: int) -> int:
        """What was added to the file's addresses, given one of its mappings.

        lld starts several segments in one page of the file. Then the mapping is taken to be the
        executable one.
        """
        holders = [
            segment
            for segment in self.segments
            if segment.offset & -PAGE_SIZE <= file_offset < segment.offset + segment.file_size
        ]
        if not holders:
            return map_start - file_offset
        segment = max(holders, key=lambda s: (s.flags & SegmentFlag.EXECUTE, s.offset))
        return map_start - file_offset - (segment.address - segment.offset)

    @property
    def interpreter(self) -> str | None:
        segment = self._special_segments.get(PT_INTERP)
        return string_at(self._stored(segment.offset, segment.file_size), 0) if segment else None

    @property
    def thread_local_segment(self) -> Segment | None:
        return self._special_segments.get(PT_TLS)


def string_at(strings: bytes, start: int) -> str:
    end = strings.find(b"\0", start)
    return strings[start : end if end >= 0 else None].decode(errors="replace")


def _foreign(path: str) -> WhymissError:
    return WhymissError(f"{path} is not a 64-bit x86 ELF file; build it for x86-64 Linux.")
