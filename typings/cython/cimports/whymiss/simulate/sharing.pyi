from cython.cimports.whymiss.simulate.native import u64

ACTUAL: int
IF_SHIFTED: int
IF_LONGER: int

def bytes_of(key: u64, size: u64, line_size: u64) -> u64: ...
