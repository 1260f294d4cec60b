from cython.cimports.whymiss.simulate.native import _Struct, u8, u16, u32, u64

MOST_EFFECTS: int
EVICTED: int
WAS_DIRTY: int
BY_PREFETCH: int

class Effect(_Struct):
    address: u64
    object: u32
    event: u16
    level: u8
    flags: u8

class Effects(_Struct):
    is_open: int
    cause: u64
    count: u64
    list: Effect

def note_effect(effects: Effects, key: u64, level: u64, flags: u64) -> None: ...
def blame(effects: Effects, cause: u64) -> u64: ...
