# cython: annotation_typing=False, boundscheck=True, cdivision=False, infer_types=True
"""The state machine that a line table is a program for (DWARF 5, section 6.2.5)."""

from __future__ import annotations

import cython
from elftools.dwarf.constants import DW_LNE, DW_LNS

from whymiss.symbols.dwarf.cursor import Cursor

EXTENDED = cython.declare(cython.int, 0)
COPY = cython.declare(cython.int, DW_LNS.copy)
ADVANCE_PC = cython.declare(cython.int, DW_LNS.advance_pc)
ADVANCE_LINE = cython.declare(cython.int, DW_LNS.advance_line)
SET_FILE = cython.declare(cython.int, DW_LNS.set_file)
SET_COLUMN = cython.declare(cython.int, DW_LNS.set_column)
CONST_ADD_PC = cython.declare(cython.int, DW_LNS.const_add_pc)
FIXED_ADVANCE_PC = cython.declare(cython.int, DW_LNS.fixed_advance_pc)
END_SEQUENCE = cython.declare(cython.int, DW_LNE.end_sequence)
SET_ADDRESS = cython.declare(cython.int, DW_LNE.set_address)

ROW_FIELDS = 4  # address, file, line and column, of 64 bits each


def run_sequence(
    cursor: Cursor, line_base: int, line_range: int, operand_counts: bytes, rows: bytearray | None
) -> tuple[int, int]:
    """Returns the range of one stretch of code, and adds its rows to `rows` if that is given."""
    first_special = len(operand_counts)
    row = [0, 0, 0, 0]
    start, count = 0, 0
    address, file, line, column = 0, 1, 1, 0
    while True:
        opcode = cursor.byte()
        if opcode >= first_special:
            address += (opcode - first_special) // line_range
            line += line_base + (opcode - first_special) % line_range
        elif opcode == SET_COLUMN:
            column = cursor.uleb()
        elif opcode == ADVANCE_LINE:
            line += cursor.sleb()
        elif opcode == SET_FILE:
            file = cursor.uleb()
        elif opcode == EXTENDED:
            extended = Cursor(cursor.take(cursor.uleb()))
            operation = extended.byte()
            if operation == END_SEQUENCE:
                return start if count else address, address
            if operation == SET_ADDRESS:
                address = extended.fixed(8)
        elif opcode == ADVANCE_PC:
            address += cursor.uleb()
        elif opcode == CONST_ADD_PC:
            address += (255 - first_special) // line_range
        elif opcode == FIXED_ADVANCE_PC:
            address += cursor.fixed(2)
        else:
            for _ in range(operand_counts[opcode]):
                cursor.uleb()
        if opcode >= first_special or opcode == COPY:
            start = start if count else address
            count += 1
            if rows is not None:
                row[0], row[1], row[2], row[3] = address, file, max(line, 0), column
                rows += cython.cast(cython.p_char, row)[: cython.sizeof(row)]
