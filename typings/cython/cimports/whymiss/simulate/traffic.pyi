from cython.cimports.whymiss.simulate.native import _Struct, p_u32, p_u64, u16, u32, u64

READ: int
WRITE: int
METER_SHIFT: int
SLOT_SHIFT: int
OPEN: int
REMOTE: int
SHARED: int
TRAIL_BITS: int

class Meter(_Struct):
    slots: p_u64
    counts: p_u32
    object: u32
    phase: u16
    flags: u16

class Trail(_Struct):
    who: u64
    leaf: u64
    meters: Meter
    ends: p_u64
    phase: u64

def meter_number(address: u64, node: u64) -> u64: ...
def takes(meter: Meter, phase: u64, direction: u64, address: u64, object: u64) -> int: ...
def tick(meter: Meter, direction: u64, address: u64) -> None: ...
