cimport cython

from whymiss.symbols.dwarf.cursor cimport Cursor


@cython.locals(address=size_t, start=size_t, file=size_t, line=long, column=size_t, opcode=long)
@cython.locals(count=long, row="size_t[4]")
cpdef tuple run_sequence(
    Cursor cursor, long line_base, long line_range, bytes operand_counts, bytearray rows
)
