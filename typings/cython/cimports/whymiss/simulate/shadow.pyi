from cython.cimports.whymiss.simulate.native import u64

from whymiss.simulate.shadow import Shadow

def watches(shadow: Shadow, line: u64) -> int: ...
