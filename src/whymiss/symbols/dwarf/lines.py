"""Line tables (DWARF 5, section 6.2)."""

import os
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from elftools.dwarf.constants import DW_LNCT, DW_LNE, DW_LNS

from whymiss.symbols.dwarf.cursor import Cursor
from whymiss.symbols.dwarf.entries import ADDRESS_SIZE, Entry, Unit
from whymiss.symbols.dwarf.forms import FORMS, fixed_sizes, read_value
from whymiss.symbols.dwarf.ranges import is_discarded

Row = tuple[int, int, int, int]  # address, file, line, column
END_OF_SEQUENCE = -1  # in place of a file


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
        version = cursor.unsigned(2)
        cursor.take(2 if version >= 5 else 0)  # the sizes of addresses and segment selectors
        self._start = cursor.unsigned(offset_size) + cursor.at
        cursor.take(3 if version >= 4 else 2)  # instruction length and bundling; default is_stmt
        self._line_base = int.from_bytes(cursor.take(1), signed=True)
        self._line_range = cursor.byte()
        self._operand_counts = b"\0" + cursor.take(max(cursor.byte() - 1, 0))
        if version >= 5:
            sizes = fixed_sizes(version, offset_size)
            self._directories = [name for name, _ in self._read_paths(cursor, sizes)]
            self._files = list(self._read_paths(cursor, sizes))
        else:
            self._directories = ["", *iter(cursor.string, "")]
            self._files = [("", 0)]
            while name := cursor.string():
                self._files.append((name, cursor.uleb()))
                cursor.uleb(), cursor.uleb()  # the file's time and size
        self.file = cache(self._file)

    def _read_paths(self, cursor: Cursor, sizes: dict[str, int]) -> Iterator[tuple[str, int]]:
        columns = [(cursor.uleb(), FORMS[cursor.uleb()]) for _ in range(cursor.byte())]
        for _ in range(min(cursor.uleb(), len(cursor.data))):
            name, directory = "", 0
            for content, form in columns:
                value = read_value(cursor, form, sizes)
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
        addresses, files, lines, columns = self._columns
        index = bisect_right(addresses, address) - 1
        if index < 0 or files[index] == END_OF_SEQUENCE:
            return NOWHERE
        return Position(self.file(files[index]), lines[index], columns[index])

    @cached_property
    def _columns(self) -> list[Sequence[int]]:
        """The rows in order of address, packed, since a large program has millions."""
        sequences = [rows for rows in self._sequences() if not is_discarded(rows[0][0])]
        sequences.sort(key=itemgetter(0))
        rows = list(chain.from_iterable(sequences))
        return [array("q", map(itemgetter(column), rows)) for column in range(4)]

    def _sequences(self) -> Iterator[list[Row]]:
        cursor = Cursor(self._unit.dwarf.section(".debug_line"), self._start)
        while cursor.at < self._end:
            yield self._run_sequence(cursor)

    def _run_sequence(self, cursor: Cursor) -> list[Row]:
        first_special = len(self._operand_counts)
        rows: list[Row] = []
        address, file, line, column = 0, 1, 1, 0
        while True:
            opcode = cursor.byte()
            if opcode >= first_special:
                advance, step = divmod(opcode - first_special, self._line_range)
                address += advance
                line += self._line_base + step
                rows.append((address, file, line, column))
            elif opcode == DW_LNS.set_column:
                column = cursor.uleb()
            elif opcode == DW_LNS.copy:
                rows.append((address, file, line, column))
            elif opcode == DW_LNS.advance_line:
                line += cursor.sleb()
            elif opcode == DW_LNS.set_file:
                file = cursor.uleb()
            elif opcode == 0:
                extended = cursor.take(cursor.uleb())
                if extended[0] == DW_LNE.end_sequence:
                    return [*rows, (address, END_OF_SEQUENCE, 0, 0)]
                if extended[0] == DW_LNE.set_address:
                    address = int.from_bytes(extended[1 : 1 + ADDRESS_SIZE], "little")
            elif opcode == DW_LNS.advance_pc:
                address += cursor.uleb()
            elif opcode == DW_LNS.const_add_pc:
                address += (255 - first_special) // self._line_range
            elif opcode == DW_LNS.fixed_advance_pc:
                address += cursor.unsigned(2)
            else:
                for _ in range(self._operand_counts[opcode]):
                    cursor.uleb()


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
    file, line, column = (
        entry.number(f"{prefix}_{part}") or 0 for part in ("file", "line", "column")
    )
    return Position(table.file(file), line, column)
