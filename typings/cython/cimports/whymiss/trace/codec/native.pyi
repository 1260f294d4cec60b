from typing import TypeAlias

from cython.cimports.whymiss.simulate.native import _Struct, p_u8, p_u32, u32, u64

i32: TypeAlias = int

def load_word(unaligned: p_u8) -> u64: ...
def store_word(unaligned: p_u8, word: u64) -> None: ...
def size_in_bytes(word: u64) -> u64: ...
def equal_in_four(lanes: p_u32, value: u32) -> u64: ...
def kind_in_four(records: object, kind: u32, mask: u32) -> bool: ...
def if_equal(one: u64, other: u64, then: u64, otherwise: u64) -> u64: ...

MAX_REPEAT: int
MAX_COLUMN: int

NEW_TAG: int
SAME_STRIDE: int
SAME_OFFSET: int
NEW_STRIDE: int

class History(_Struct):
    successors: p_u32
    value: u64
    stride: i32
    offset: i32

class Progression(_Struct):
    start: u64
    stride: u64
    tag: u32

class Fold(_Struct):
    literals: u32
    period: u32
    length: u32

def load_bytes(unaligned: p_u8, size: u64) -> u64: ...
def unzigzag(zigzag: u64) -> u64: ...
