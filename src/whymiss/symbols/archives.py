"""Reads static libraries: `ar` archives of relocatable ELF files."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from whymiss.symbols.elf import SHT_SYMTAB, SYMBOL_DTYPE, Symbol, SymbolKind
from whymiss.symbols.elf_headers import FILE_HEADER, SECTION_HEADER, Section, string_at

INDEX_START = b"!<arch>\n/ "  # the first member lists the symbols that the others define
MAGIC_SIZE, HEADER_SIZE, SIZE_FIELD = 8, 60, slice(48, 58)
RELOCATION = struct.Struct("<QI12x")  # its place and its kind
# Besides filling in an address, a linker may rewrite its instruction: for the GOT and for
# thread-locals. With the general model of those, it rewrites the following call too.
OPCODE_SIZE, ADDRESS_SIZE = 4, 4
REWRITING = frozenset([9, 19, 20, 22, 34, 41, 42])
TLS_CALLS, TLS_CALL_SIZE = (19, 20), 8


class Code(NamedTuple):
    """A section of one member."""

    pieces: list[tuple[int, bytes]]  # what linking leaves as it is, by offset
    functions: list[Symbol]


def code_defining(archive: bytes, wanted: re.Pattern[bytes]) -> Iterator[Code]:
    """Of the members that offer such a name. It ends early if the archive is damaged."""
    if not archive.startswith(INDEX_START):
        return
    try:
        index = _member(archive, MAGIC_SIZE)
        (count,) = struct.unpack_from(">I", index)
        offsets = struct.unpack_from(f">{count}I", index, 4)
        names = index[4 + 4 * count :].split(b"\0")
        found = {at for at, name in zip(offsets, names, strict=False) if wanted.match(name)}
        for offset in sorted(found):
            yield from _code_in(_member(archive, offset))
    except (ValueError, LookupError, struct.error):
        return


def _member(archive: bytes, offset: int) -> bytes:
    start = offset + HEADER_SIZE
    return archive[start : start + int(archive[offset:start][SIZE_FIELD])]


def _code_in(member: bytes) -> Iterator[Code]:
    *_, start, _, count, names_index = FILE_HEADER.unpack_from(member)
    headers = list(SECTION_HEADER.iter_unpack(member[start:][: count * SECTION_HEADER.size]))
    sections = [Section(*header[1:]) for header in headers]
    contents = [member[each.offset : each.offset + each.size] for each in sections]
    names = [string_at(contents[names_index], header[0]) for header in headers]
    table = [each.kind for each in sections].index(SHT_SYMTAB)
    functions: dict[int, list[Symbol]] = {}
    for name, info, _, number, at, size in np.frombuffer(contents[table], SYMBOL_DTYPE).tolist():
        if number and info & 0xF == SymbolKind.FUNCTION:
            symbol = Symbol(string_at(contents[sections[table].link], name), at, size)
            functions.setdefault(number, []).append(symbol)
    named = dict(zip(names, contents, strict=True))
    for number, symbols in functions.items():
        yield Code(_pieces(contents[number], named.get(f".rela{names[number]}", b"")), symbols)


def _pieces(code: bytes, relocations: bytes) -> list[tuple[int, bytes]]:
    pieces, start = [], 0
    for place, kind in sorted(RELOCATION.iter_unpack(relocations)):
        pieces.append((start, code[start : max(0, place - OPCODE_SIZE * (kind in REWRITING))]))
        start = max(start, place + ADDRESS_SIZE + TLS_CALL_SIZE * (kind in TLS_CALLS))
    return [*pieces, (start, code[start:])]
