"""Probes that are C functions in a shared library. The structs follow whymiss_probe.h."""

import ctypes
import os
from functools import cache
from pathlib import Path

import numpy as np

from whymiss.errors import WhymissError
from whymiss.probes.catalog import Array
from whymiss.probes.definition import Probe
from whymiss.probes.events import Events, Lines
from whymiss.probes.selector import parse
from whymiss.symbols.elf import SymbolKind, load_elf

_PREFIX = "whymiss_probe_v1_"
_OPTIONS = "values", "stack_pointer", "arguments", "outcomes", "evictions"  # a bit for each
_LEVELS = 8
_LIBC = ctypes.CDLL(None)
_NUMBERS = "kind", "process", "thread", "ip", "line", "address", "size", "offset", "index"
_TEXTS = "instruction", "function", "file", "variable", "field"
_BY_LEVEL = "misses", "cold", "prefetched", "useful"

_EVENT = np.dtype(
    [(name, "<i8") for name in (*_NUMBERS, *_TEXTS, "stack_pointer", "has_value")]
    + [("words", "<i8", 14)]
    + [(name, "u1", _LEVELS) for name in _BY_LEVEL]
    + [(name, "<i8") for name in ("tlb_misses", "cycles", "lines", "line_count")]
)
_LINE = np.dtype(
    [("address", "<i8"), ("variable", "<i8")]
    + [(name, "u1") for name in ("level", "is_evicted", "is_dirty", "by_prefetch")],
    align=True,
)


class _Declaration(ctypes.Structure):
    _fields_ = (
        ("selector", ctypes.c_char_p),
        ("options", ctypes.c_uint),
        ("function", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)),
    )


def load_library(path: Path) -> list[Probe]:
    symbols = load_elf(path).symbols(SymbolKind.OBJECT)
    names = sorted({symbol.name for symbol in symbols if symbol.name.startswith(_PREFIX)})
    if not names:
        raise WhymissError(f"{path} has no probe; declare one with WHYMISS_PROBE.")
    try:
        library = ctypes.CDLL(str(path.resolve()))
        declarations = [_Declaration.in_dll(library, name) for name in names]
    except (OSError, ValueError) as error:
        raise WhymissError(f"Cannot load {error}; build it with -shared -fPIC.") from error
    return [_Bridge(*pair).probe for pair in zip(names, declarations, strict=True)]


@cache
def _text(text: str) -> "ctypes.Array[ctypes.c_char]":
    """Never freed, so that a probe may keep it, and compare it by its address."""
    return ctypes.create_string_buffer(os.fsencode(text))


def _pointers(texts: Array) -> Array:
    strings = texts.tolist()
    addresses = {text: ctypes.addressof(_text(text)) for text in set(strings)}
    return np.fromiter(map(addresses.__getitem__, strings), np.int64, len(strings))


class _Bridge:
    def __init__(self, symbol: str, declaration: _Declaration) -> None:
        self._function = declaration.function
        options = {name: bool(declaration.options >> n & 1) for n, name in enumerate(_OPTIONS)}
        selector = parse(os.fsdecode(declaration.selector or b""))
        name = symbol.removeprefix(_PREFIX)
        self.probe = Probe(name, self._handle, selector, finishers=[self._finish], **options)

    def _call(self, address: int | None, count: int) -> None:
        status = self._function(address, count)
        _LIBC.fflush(None)  # what it printed belongs before whatever whymiss prints
        if status:
            raise RuntimeError(f"{self.probe.name} returned {status}")

    def _finish(self) -> None:
        self._call(None, 0)

    def _handle(self, events: Events) -> None:
        probe, table = self.probe, np.zeros(len(events), _EVENT)
        for name in _NUMBERS:
            table[name] = getattr(events, name)
        for name in _TEXTS:
            table[name] = _pointers(getattr(events, name))
        if probe.stack_pointer:
            table["stack_pointer"] = events.stack_pointer
        if probe.values or probe.arguments:
            table["has_value"], table["words"] = events.has_value, events._batch["words"][:, :14]
        if probe.outcomes:
            _add_outcomes(table, events)
        lines = _add_lines(table, events) if probe.evictions else None
        self._call(table.ctypes.data, len(table))
        del lines  # which the table points into


def _add_outcomes(table: Array, events: Events) -> None:
    machine = events._catalog.machine
    for level in range(len(machine.caches)):
        for name in _BY_LEVEL:
            table[name][:, level] = getattr(events, f"l{level + 1}_{name}")
    table["tlb_misses"] = events.tlb_misses if machine.tlbs else 0
    table["cycles"] = events.cycles


def _add_lines(table: Array, events: Events) -> Array:
    pairs = zip(events.evicted, events.prefetched, strict=True)
    moved = Lines(*(np.concatenate(pair) for pair in pairs))
    lines = np.zeros(len(moved.event), _LINE)
    for name in ("address", "level", "is_dirty", "by_prefetch"):
        lines[name] = getattr(moved, name)
    lines["variable"] = _pointers(moved.variable)
    lines["is_evicted"][: len(events.evicted.event)] = True
    lines = lines[np.argsort(moved.event, kind="stable")]
    table["line_count"] = counts = np.bincount(moved.event, minlength=len(table))
    table["lines"] = lines.ctypes.data + (np.cumsum(counts) - counts) * _LINE.itemsize
    return lines
