"""Writes the runtime's C header at build time, so that the two sides cannot disagree."""

import ctypes
from collections.abc import Iterator, Sequence
from enum import IntEnum
from types import ModuleType
from typing import Any

from whymiss.capture import layout
from whymiss.events import records

C_TYPES: dict[Any, str] = {
    ctypes.c_char: "char",
    ctypes.c_int16: "int16_t",
    ctypes.c_int32: "int32_t",
    ctypes.c_uint8: "uint8_t",
    ctypes.c_uint16: "uint16_t",
    ctypes.c_uint32: "uint32_t",
    ctypes.c_uint64: "uint64_t",
}


def c_header(modules: Sequence[ModuleType] = (layout, records)) -> str:
    lines = ["#include <stdint.h>", *(line for each in modules for line in _declarations(each))]
    return "\n".join(lines) + "\n"


def _declarations(module: ModuleType) -> Iterator[str]:
    for name, value in vars(module).items():
        if name.isupper() and isinstance(value, int):
            yield f"#define {name} {value}ul"
        elif name.isupper() and isinstance(value, str):
            yield f'#define {name} "{value}"'
        elif isinstance(value, type) and value.__module__ == module.__name__:
            yield from _enum(value) if issubclass(value, IntEnum) else _struct(value)


def _enum(enum: type[IntEnum]) -> Iterator[str]:
    members = ", ".join(f"{enum.__name__.upper()}_{item.name} = {item.value}" for item in enum)
    yield f"enum {enum.__name__.lower()} {{ {members} }};"


def _struct(structure: Any) -> Iterator[str]:
    name = structure.__name__
    yield f"struct {name.lower()} {{"
    for field, kind in structure._fields_:
        if issubclass(kind, ctypes.Array):
            yield f"    {C_TYPES[kind._type_]} {field}[{kind._length_}];"
        else:
            yield f"    {C_TYPES[kind]} {field};"
    yield "};"
    for field, _ in structure._fields_:  # as text, for assembly
        yield f'#define {name.upper()}_{field.upper()} "{getattr(structure, field).offset}"'
