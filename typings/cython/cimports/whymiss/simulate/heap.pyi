from cython.cimports.whymiss.simulate.native import Block, p_u32, u64

from whymiss.simulate.heap import Heap

WORD: int
SMALL_WORDS: int

def small_cell(heap: Heap, address: u64) -> p_u32: ...
def find_small(heap: Heap, address: u64, found: Block) -> int: ...
