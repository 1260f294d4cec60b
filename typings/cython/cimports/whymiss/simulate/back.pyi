from cython.cimports.whymiss.simulate.marks import Marks
from cython.cimports.whymiss.simulate.native import Miss, Totals, _Struct, p_u64, u64

from whymiss.simulate.back import Back

VERDICT: int
SECOND_MISS: int

class Batch(_Struct):
    count: u64
    page_count: u64
    costs: p_u64
    misses: Miss
    page_misses: Miss
    marks: Marks

def report(back: Back, totals: Totals) -> u64: ...
