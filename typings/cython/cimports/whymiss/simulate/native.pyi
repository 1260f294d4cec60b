from collections.abc import Callable
from typing import Self, TypeAlias, overload

from cython import p_void

i64: TypeAlias = int
u8: TypeAlias = int
u16: TypeAlias = int
u32: TypeAlias = int
u64: TypeAlias = int
status: TypeAlias = int

class _Pointer:
    def __add__(self, count: int) -> Self: ...
    @overload
    def __sub__(self, count: int) -> Self: ...
    @overload
    def __sub__(self, other: Self) -> int: ...
    def __lt__(self, other: Self) -> bool: ...
    def __le__(self, other: Self) -> bool: ...

class _Integers(_Pointer):
    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...

class p_u8(_Integers): ...
class p_u16(_Integers): ...
class p_u32(_Integers): ...
class p_u64(_Integers): ...

class pp_u64:
    def __getitem__(self, index: int) -> p_u64: ...

class pp_void:
    def __getitem__(self, index: int) -> p_void: ...
    def __setitem__(self, index: int, value: p_void) -> None: ...

class _Struct(_Pointer):
    def __getitem__(self, index: int) -> Self: ...
    def __setitem__(self, index: int, value: Self) -> None: ...

def lowest_bit(word: u64) -> u64: ...
def highest_bit(word: u64) -> u64: ...
def count_bits(word: u64) -> u64: ...
def rarely(condition: int) -> int: ...
def opaque(pointer: object) -> object: ...
def equal_lanes(lanes: p_u16, value: u16) -> u64: ...
def least_stamp(stamps: p_u64, count: u64) -> u64: ...
def prefetch(pointer: object) -> None: ...

MREMAP_MAYMOVE: int
GOLDEN: int
ADDRESS_LIMIT: int
PHYSICAL_LIMIT: int
TICK: int
LOAD: int
STORE: int
MODIFY: int
CALL: int
RETURN: int
STREAM: int
PREFETCH: int
ENTER: int
LANES: int
MASKED: int
PACKED: int
STRING: int
ALLOCATE: int
FREE: int
REPEAT: int
KINDS: int
MAX_REPEATED: int
ONE_STORE: int
CONTROL: int
STACK_POINTER: int
FRAME_POINTER: int
CHARGE_CALLER: int
SMALL_PAGES: int
ANY_PAGES: int
SEVERAL_CORES: int
FOLD_SHIFT: int
REGION_SHIFT: int
REGIONS: int
DELAY: int
NUMBER: int
LOCAL_DRAM: int
REMOTE_DRAM: int
FALSE_SHARING: int
TRUE_SHARING: int
COHERENCE: int
CACHE_COSTS: int
MISSES: int
COLD: int
SAMPLED: int
SAMPLED_CONFLICTS: int
MAP_GUARD: int
TOP_GUARD: int
CALL_GUARD: int
FRAME_GUARD: int
FRAME_GUARDS: int
BLOCK_GUARD: int
GUARDS: int
SMALL_BITS: int
SMALL_BLOCK: int
FROM_OBJECT: int
FROM_CFA: int
FROM_NOTHING: int

class Record(_Struct):
    value: u64
    tag: u32

class Site(_Struct):
    size: u16
    flags: u16
    function: u32

class Entry(_Struct):
    key: u64
    value: u64

class Piece(_Struct):
    start: u64
    end: u64
    base: u64
    size: u64
    object: u64

class Block(_Struct):
    start: u64
    size: u64
    object: u32
    back: u32

class Usage(_Struct):
    bytes: u64
    blocks: u64

class Location(_Struct):
    start: u64
    end: u64
    base: u64
    object: u32
    guard: u16
    offsets: u16

class Totals(_Struct):
    loads: u64
    stores: u64
    l1_misses: u64
    llc_misses: u64
    tlb_misses: u64
    delay: i64

class Frame(_Struct):
    height: u64
    site: u32
    function: u32
    outermost: u64

PATH_LENGTH: int

class Path(_Struct):
    calls: p_u32

class Activity(_Struct):
    inclusive: Totals
    outermost: u64

class Layout(_Struct):
    first: u64
    count: u64
    pushed: u64
    alignment: u64
    accesses: u32
    rest: u32

class Row(_Struct):
    key: u64
    count: u64
    low: i64
    high: i64
    step: u64
    reciprocal: u64
    site: u32
    caller: u32
    object: u32
    kind: u16
    offsets: u16

class Stream(_Struct):
    address: u64
    stride: i64
    reciprocal: u64
    fit: u32
    stores: u32
    marks: p_u8
    row: u32
    tag: u32

class Slot(_Struct):
    first: u64
    reach: u64
    room: u64
    reciprocal: u64
    count: u64
    marks: p_u8
    tag: u32
    weight: u32
    row: u32
    guard: u16
    fit: u16

class Binding(_Struct):
    start: u64
    size: u64
    base: u64
    row: u32
    small_object: u32

class Runner(_Struct):
    clock: u64
    number: u64
    slice: u64
    thread: p_void

MAX_LEVELS: int

class Context(_Struct):
    totals: Totals
    costs: pp_u64
    rows: list[Row]
    thread: u64
    node: u64
    directory: p_void
    core: u64
    seen: pp_void

class CacheCosts(_Struct):
    counts: p_u64

class Use(_Struct):
    key: u64
    start: u64
    process: u32
    thread: u32
    site: u32
    object: u32

class Line(_Struct):
    last_write: Use
    writer: u32
    losses: u32
    heat: u32
    credit: u32

class Loss(_Struct):
    changed: u64
    barriers: u64
    core: u32
    next: u32
    thread: u32
    row: u32
    user: u32
    is_contended: u8
    is_back: u8

class User(_Struct):
    process: i64
    address: i64
    kind: i64
    thread: i64
    site: i64
    object: i64
    block_start: i64
    offset: i64
    loads: i64
    stores: i64
    false_sharing_misses: i64
    true_sharing_misses: i64

class Sighting(_Struct):
    line: u64
    start: u64
    touched: u64
    written: u64
    barriers: u64
    round: u64
    rounds: u32
    core: u32

class Shadowed(_Struct):
    line: u64
    used: u64
    way: u32
    next: u32

HINTS: int
FRONT_WAYS: int
PADDING: int

class Ways(_Struct):
    tags: p_u64
    used: p_u64
    prints: p_u16
    dirty: p_u8
    per_set: u64
    set_mask: u64

class Miss(_Struct):
    key: u64
    written: u64
    row: u32
    kind: u16
    detail: u16

class Request(_Struct):
    key: u64
    address: u64
    lanes: p_u32
    row: u32
    kind: u16
    detail: u16

class Front(_Struct):
    hints: p_u16
    page_ways: p_u16
    page_hints: p_u16
    lines: Ways
    pages: Ways
    page_sizes: p_u64
    traps: p_u64
    unused: p_u8
    train: Callable[[p_void, u64, u64, u64, int], None]
    core: p_void
    regions: p_u64
    page_size: u64
    page_shift: u64
    misses: Miss
    miss: Miss
    miss_limit: Miss
    page_misses: Miss
    page_miss: Miss
    page_miss_limit: Miss

def divides(reciprocal: u64, distance: u64) -> int: ...
def fold(key: u64) -> u64: ...
def region_of(key: u64) -> u64: ...
def probe(entries: Entry, shift: u64, key: u64) -> Entry: ...
def search(pieces: Piece, count: u64, address: u64) -> u64: ...
def block_guard(start: u64) -> u64: ...
