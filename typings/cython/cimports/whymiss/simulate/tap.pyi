from cython.cimports.whymiss.simulate.native import _Struct, p_u64, u64
from cython.cimports.whymiss.simulate.switchboard import Log, Route

from whymiss.simulate.tap import Tap

LOADED: int
STORED: int
STACK_POINTER: int
ARGUMENT: int
RESULT: int
NO_FRAMES: int
CALLER: int
CALLEE: int
POOL_FREE: int
BUFFER_READ: int
BUFFER_FILLED: int
DETAILS: int
MOST_LANES: int

class Words(_Struct):
    count: u64
    list: p_u64

class Watch(_Struct):
    first: Route
    second: Route
    logs: u64
    is_known: int
    has_offsets: int
    only_log: Log

class Visit(_Struct):
    depth: u64
    function: u64
    stack_pointer: u64

def watch_of(tap: Tap, site: u64) -> Watch: ...
