"""DWARF debug info, versions 2 to 5.

pyelftools supplies the constants and decodes expressions. Entries, line tables and unwind entries
are read here, mostly by compiled code, because they are needed in bulk and while the program stands
still: pyelftools reads them at 0.6 MB/s, and drgn takes up to a millisecond an address and knows
neither Fortran nor thread-locals.
"""
