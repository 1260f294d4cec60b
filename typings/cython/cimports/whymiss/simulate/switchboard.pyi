from cython.cimports.whymiss.simulate.effects import Effect
from cython.cimports.whymiss.simulate.native import _Integers, _Struct, p_u32, p_u64, u32, u64

ON_LOAD: int
ON_STORE: int
ON_PREFETCH: int
ON_ALLOCATE: int
ON_FREE: int
ON_ENTRY: int
ON_EXIT: int
MOST_LOGS: int
CAPACITY: int
WORDS: int

class p_i32(_Integers): ...
class p_i64(_Integers): ...

class Route(_Struct):
    logs: u64
    place: u32
    detail: u32

class Log(_Struct):
    count: u64
    places: p_u32
    addresses: p_u64
    sizes: p_u64
    offsets: p_i64
    has_extras: int
    stack_pointers: p_u64
    words: p_u64
    costs: p_i32
    effects: Effect
    effect_count: u64
