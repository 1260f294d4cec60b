from cython.cimports.whymiss.simulate.native import u64

SHARER_BITS: int
SHARED: int
TRACKED: int

def sharer_bit(core: u64) -> u64: ...
