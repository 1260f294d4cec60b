from cython.cimports.whymiss.simulate.native import p_u64, u64

from whymiss.simulate.dram import Dram

def read_line(dram: Dram, key: u64, row: p_u64) -> int: ...
