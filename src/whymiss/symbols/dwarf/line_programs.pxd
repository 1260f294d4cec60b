cimport cython

from whymiss.symbols.dwarf.cursor cimport Cursor


@cython.locals(address=size_t, previous=size_t, file=size_t, line=long, column=size_t, opcode=long)
cpdef object run_sequence(Cursor cursor, long line_base, long line_range, bytes operand_counts)
