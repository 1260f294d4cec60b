"""Line tables (DWARF 5, section 6.2)."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from elftools.dwarf.constants import DW_LNCT

from whymiss.symbols.dwarf.cursor import Cursor
from whymiss.symbols.dwarf.entries import Entry
from whymiss.symbols.dwarf.forms import FORMS, encodings
from whymiss.symbols.dwarf.line_programs import ROW_FIELDS, run_sequence
from whymiss.symbols.dwarf.ranges import RangeMap, is_discarded
from whymiss.symbols.dwarf.units import Unit


class Position(NamedTuple):
    file: str
    line: int  # 0 if the compiler gave none, and so is the column
    column: int


NOWHERE = Position("", 0, 0)


class LineTable:
    def __init__(self, unit: Unit, offset: int) -> None:
        self._unit = unit
        cursor = Cursor(unit.dwarf.section(".debug_line"), offset)
        self._end, offset_size = cursor.initial_length()
        version = cursor.fixed(2)
        cursor.take(2 if version >= 5 else 0)  # the sizes of addresses and segment selectors
        self._start = cursor.fixed(offset_size) + cursor.at
        cursor.take(3 if version >= 4 else 2)  # instruction length and bundling; default is_stmt
        self._line_base = int.from_bytes(cursor.take(1), signed=True)
        self._line_range = cursor.byte()
        self._operand_counts = b"\0" + cursor.take(max(cursor.byte() - 1, 0))
        if version >= 5:
            forms = encodings(version, offset_size)
            self._directories = [name for name, _ in self._read_paths(cursor, forms)]
            self._files = list(self._read_paths(cursor, forms))
        else:
            self._directories = ["", *iter(cursor.string, "")]
            self._files = [("", 0)]
            while name := cursor.string():
                self._files.append((name, cursor.uleb()))
                cursor.uleb(), cursor.uleb()  # the file's time and size
        self.file = cache(self._file)
        self._columns = cache(self._read_columns)

    def _read_paths(self, cursor: Cursor, forms: Mapping[str, int]) -> Iterator[tuple[str, int]]:
        columns = [(cursor.uleb(), FORMS[cursor.uleb()]) for _ in range(cursor.byte())]
        for _ in range(min(cursor.uleb(), cursor.size)):
            name, directory = "", 0
            for content, form in columns:
                value = cursor.value(forms[form])
                if content == DW_LNCT.path:
                    name = self._unit.string(form, value)
                elif content == DW_LNCT.directory_index:
                    directory = int(value)
            yield name, directory

    def _file(self, index: int) -> str:
        name, directory = self._files[index]
        home = self._unit.root.text("comp_dir")
        # Directory 0 is the compiler's own, which a prefix map may have made relative.
        path = os.path.join(home, self._directories[directory] if directory else "", name)
        return os.path.normpath(path) if name else ""

    def position(self, address: int) -> Position:
        if (sequence := self._sequences.get(address)) is None:
            return NOWHERE
        addresses, files, lines, columns = self._columns(sequence)
        index = bisect_right(addresses, address) - 1
        return Position(self.file(files[index]), lines[index], columns[index])

    @cached_property
    def _sequences(self) -> RangeMap[int]:
        """Where the program for each stretch of code starts. Few of them are ever needed."""
        cursor, sequences = Cursor(self._unit.dwarf.section(".debug_line"), self._start), []
        while (offset := cursor.at) < self._end:
            start, end = self._run(cursor, None)
            if not is_discarded(start):
                sequences.append((start, end, offset))
        return RangeMap(sequences)

    def _read_columns(self, offset: int) -> list[Sequence[int]]:
        rows = bytearray()
        self._run(Cursor(self._unit.dwarf.section(".debug_line"), offset), rows)
        return [memoryview(rows).cast("Q")[field::ROW_FIELDS] for field in range(ROW_FIELDS)]

    def _run(self, cursor: Cursor, rows: bytearray | None) -> tuple[int, int]:
        return run_sequence(cursor, self._line_base, self._line_range, self._operand_counts, rows)


@cache
def line_table(unit: Unit) -> LineTable | None:
    offset = unit.root.number("stmt_list")
    return None if offset is None else LineTable(unit, offset)


def position_of(entry: Entry, prefix: str) -> Position:
    """Where an entry was declared ("decl") or, if it is inlined code, called ("call")."""
    holder = entry.holder(f"{prefix}_file")
    table = line_table(holder.unit) if holder else None
    if not table:
        return NOWHERE
    file = table.file(entry.number(f"{prefix}_file") or 0)
    return Position(
        file, entry.number(f"{prefix}_line") or 0, entry.number(f"{prefix}_column") or 0
    )
