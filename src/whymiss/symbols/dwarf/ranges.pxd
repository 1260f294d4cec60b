cimport cython

from whymiss.symbols.dwarf.cursor cimport Cursor
from whymiss.symbols.dwarf.entries cimport Entry


cpdef bint is_discarded(start) except -1
cpdef list code_ranges(Entry entry)
cpdef list locations(Entry entry, str attribute)
cdef list _read_list(Entry entry, str attribute)
@cython.locals(start=object, end=object)
cdef list _read_pairs(Cursor cursor, base, bint located)
@cython.locals(kind=str, start=object, end=object)
cdef list _read_tagged(Cursor cursor, unit, base, bint located)
