from cython.cimports.whymiss.simulate.native import _Struct, p_u64, u64

from whymiss.simulate.histogram import Bins

NO_PHASE: int
SHIFT_MASK: int

class Bin(_Struct):
    when: u64
    who: u64
    where: u64
    values: p_u64

def slot_for(bins: Bins, when: u64, who: u64, where: u64) -> Bin: ...
def bin_for(bins: Bins, when: u64, who: u64, where: u64) -> Bin: ...
