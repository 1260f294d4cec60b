from cython.cimports.whymiss.simulate.native import _Struct, p_u8, u16, u32, u64

SCALE: int
MOST_CROSSINGS: int

class Place(_Struct):
    page: u64
    page_size: u64
    page_way: u32
    way: u32

class Crossing(_Struct):
    key: u64
    step: u64
    time: u64
    last_time: u64
    marks: p_u8
    place: Place
    row: u32
    kind: u16
    stores: u16
