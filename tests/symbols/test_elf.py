import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st
from toolchain import need

from whymiss.errors import WhymissError
from whymiss.symbols.elf import Elf, SymbolKind, load_elf
from whymiss.symbols.string_functions import string_functions


@pytest.fixture(scope="module")
def libc():
    """This process's C library, and its bias."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    span, _, offset, _, _, path = next(f.split() for f in lines if "libc.so" in f and "r-x" in f)
    elf = load_elf(path)
    return elf, elf.bias(int(span.split("-")[0], 16), int(offset, 16))


def resolved(name):
    return ctypes.cast(getattr(ctypes.CDLL(None), name), ctypes.c_void_p).value


def test_lookup_agrees_with_the_dynamic_linker(libc):
    elf, bias = libc
    assert elf.lookup("malloc") + bias == resolved("malloc")
    assert elf.lookup("malloc") in elf.function_starts
    assert "malloc" in elf.names_at(elf.lookup("malloc"))
    assert elf.lookup("no_such_function") is None


def test_string_functions_include_the_variants_that_are_in_use(libc):
    elf, bias = libc
    found = string_functions(elf)
    for name in ("memcpy", "memmove", "memset", "memcmp", "strlen", "strcmp", "strchr"):
        assert resolved(name) - bias in found, name
    assert elf.lookup("malloc") not in found


def test_function_starts_survive_stripping(build, programs, tmp_path):
    need("strip")
    program = build(programs / "heap.c", "-O2", "-g")
    subprocess.run(["strip", program, "-o", tmp_path / "stripped"], check=True)
    with open(program, "rb") as file:
        reference = ELFFile(file)
        symbols = reference.get_section_by_name(".symtab")
        expected = {symbols.get_symbol_by_name(name)[0]["st_value"] for name in ("main", "push")}
        plt = reference.get_section_by_name(".plt")["sh_addr"]
    stripped = load_elf(tmp_path / "stripped")
    assert expected <= set(stripped.function_starts)
    assert plt not in stripped.function_starts
    assert "ld-linux" in stripped.interpreter


def test_cold_parts_are_fragments(build, programs):
    elf = load_elf(build(programs / "heap.cpp", "-O2", "-g"))
    assert elf.is_fragment(elf.lookup("main.cold"))
    assert not elf.is_fragment(elf.lookup("main"))


def test_what_is_not_a_program_is_refused(tmp_path):
    (tmp_path / "script").write_text("#!/bin/sh\n" * 20)
    (tmp_path / "narrow").write_bytes(b"\x7fELF\x01\x01" + bytes(100))
    os.mkfifo(tmp_path / "pipe")
    for name in ("script", "narrow", "pipe", "missing", "."):
        with pytest.raises(WhymissError):
            load_elf(tmp_path / name)


@given(st.lists(st.tuples(st.integers(-2500, 1200), st.integers(0, 255)), max_size=30))
def test_damaged_headers_are_refused_or_read(build, programs, damage):
    image = bytearray(build(programs / "heap.c", "-O2", "-g").read_bytes())
    for at, byte in damage:  # the program headers come first and the section headers last
        image[at] = byte
    with contextlib.suppress(WhymissError):
        elf = Elf("damaged", bytes(image))
        _ = elf.interpreter, elf.lookup("main"), elf.symbols(SymbolKind.OBJECT), elf.bias(0, 0)
        _ = string_functions(elf), [elf.is_fragment(start) for start in elf.function_starts]
