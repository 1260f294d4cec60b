"""Cython's pure-Python mode, as far as this project uses it."""

import builtins
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated, Any, TypeAlias, TypeVar

_T = TypeVar("_T")

# A struct and a pointer to it have the same members, so they are one type here.
pointer: TypeAlias = Annotated[_T, "pointer"]
const: TypeAlias = Annotated[_T, "const"]

bint: TypeAlias = builtins.int
int: TypeAlias = builtins.int
long: TypeAlias = builtins.int
size_t: TypeAlias = builtins.int
uint: TypeAlias = builtins.int
void: TypeAlias = None
p_char: TypeAlias = bytes
p_int: TypeAlias = list[builtins.int]

class p_void: ...

NULL: Any

def cast(type: builtins.type[_T], value: object) -> _T: ...
def declare(type: builtins.type[_T], value: _T = ...) -> _T: ...
def address(value: _T) -> Any: ...
def sizeof(type: object) -> builtins.int: ...
def cclass(cls: _T) -> _T: ...
def cfunc(function: _T) -> _T: ...
def inline(function: _T) -> _T: ...
def exceptval(value: object = ..., *, check: bool = ...) -> Callable[[_T], _T]: ...

class _NoGil(AbstractContextManager[None, None]):
    def __call__(self, function: _T) -> _T: ...
    def __exit__(self, *exception: object) -> None: ...

nogil: _NoGil
gil: AbstractContextManager[None, None]
