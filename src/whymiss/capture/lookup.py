"""Finds functions by the names that users know them by."""

import contextlib
import ctypes
import os
import re
from collections.abc import Iterable
from functools import lru_cache

from whymiss.spelling import nearest
from whymiss.symbols.demangle import demangle, goes_by, without_templates
from whymiss.symbols.elf import Elf
from whymiss.symbols.libraries import is_runtime
from whymiss.symbols.module import Module

FORTRAN_PROCEDURE = re.compile(r"__(\w+)_MOD_(\w+)|([a-z]\w*)_")
# What the compiler made of a part of a function, or of a call with known arguments.
VARIANT = re.compile(r"\.(cold|part|isra|constprop|_omp_fn)\b")


def functions_named(name: str, elf: Elf) -> dict[int, str]:
    """The symbol at each address. Overloads, instances and the compiler's variants all count."""
    stem = max(re.findall(r"\w+", without_templates(name).rpartition("::")[2]) or [""], key=len)
    stem = "" if stem == "operator" else stem.lower()  # it spares demangling nearly every symbol
    found = {
        address: symbol
        for address, symbols in _functions(elf).items()
        for symbol in symbols
        if stem in symbol.lower() and _is_called(symbol, name)
    }
    if name in elf.indirect_functions or (len(found) > 1 and is_runtime(elf.path)):
        return _chosen_by_loader(name, elf) or found
    return found


def is_variant(symbol: str) -> bool:
    return bool(VARIANT.search(symbol))


def nearest_name(name: str, files: Iterable[Elf]) -> str | None:
    symbols = (symbol for elf in files for each in _functions(elf).values() for symbol in each)
    return nearest(name, (each for each in map(demangle, symbols) if each != name))


def _chosen_by_loader(name: str, elf: Elf) -> dict[int, str]:
    """Of a function with versions or an ifunc, if whymiss itself has loaded the same library."""
    with contextlib.suppress(OSError, AttributeError):
        library = ctypes.CDLL(elf.path, os.RTLD_NOLOAD)
        bias = ctypes.c_uint64.from_address(library._handle).value  # l_addr, in glibc
        return {(ctypes.cast(library[name], ctypes.c_void_p).value or 0) - bias: name}
    return {}


@lru_cache(maxsize=512)
def _functions(elf: Elf) -> dict[int, list[str]]:
    module = Module(elf.path, elf)
    return (elf if module.is_runtime else module.symbol_file).functions


def _is_called(symbol: str, name: str) -> bool:
    if fortran := FORTRAN_PROCEDURE.fullmatch(symbol.partition(".")[0]):
        module, member, external = fortran.groups()
        if name.lower() in (external, member, f"{module}::{member}"):
            return True
    return name == symbol or goes_by(demangle(symbol).partition("._omp_fn")[0], name)
