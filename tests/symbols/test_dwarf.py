"""The readers, against pyelftools and llvm-symbolizer."""

import contextlib
import os
import re
import subprocess
from functools import partial

import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st
from toolchain import need

from whymiss.symbols.debug_files import section
from whymiss.symbols.debug_info import DebugInfo
from whymiss.symbols.dwarf import call_frames
from whymiss.symbols.dwarf.cursor import Cursor
from whymiss.symbols.dwarf.forms import encodings
from whymiss.symbols.dwarf.line_programs import ROW_FIELDS, run_sequence
from whymiss.symbols.dwarf.units import Dwarf
from whymiss.symbols.dwarf.unwind import rules_at
from whymiss.symbols.elf import SymbolKind, load_elf
from whymiss.symbols.module import DAMAGE

BUILDS = [(c, v) for c in ("g++", "clang++") for v in ("-gdwarf-4", "-gdwarf-5")]


@given(st.integers(-(2**63), 2**63 - 1))
def test_signed_numbers(number):
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() + 1, 7)]
    assert Cursor(bytes([0x80 | g for g in groups[:-1]] + groups[-1:])).sleb() == number


@given(
    st.binary(max_size=24),
    st.integers(-4, 28) | st.integers(-(2**64), 2**64),
    st.sampled_from(sorted(set(encodings(5, 4).values()))),
)
def test_a_cursor_stays_within_its_section(data, start, encoding):
    with contextlib.suppress(*DAMAGE):
        cursor = Cursor(data, start)
        cursor.value(encoding)
        assert 0 <= start <= cursor.at <= len(data)


@given(st.binary(max_size=40), st.integers(-128, 127), st.integers(0, 255), st.binary(max_size=13))
def test_any_line_program_ends(program, line_base, line_range, operand_counts):
    with contextlib.suppress(*DAMAGE):
        rows, cursor = bytearray(), Cursor(program + b"\0\1\1")
        start, end = run_sequence(cursor, line_base, line_range, operand_counts, rows)
        assert start == [*memoryview(rows).cast("Q")[::ROW_FIELDS], end][0]


@given(st.sampled_from([b"\0", b"zR\0", b"zPLR\0"]), st.binary(max_size=24), st.binary(max_size=40))
def test_any_unwind_entry_is_read_or_refused(augmentation, common, entry):
    with contextlib.suppress(ValueError):
        table = call_frames.decode(bytes(8) + b"\1" + augmentation + common, bytes(8) + entry)
        assert table.offsets == sorted(table.offsets) and len(table.rows) == len(table.offsets)


def test_unwind_rules():
    """The loader has assembly, expressions and saved states."""
    path = load_elf("/bin/sh").interpreter
    elf, rows = load_elf(path), 0
    with open(path, "rb") as file:
        entries = ELFFile(file).get_dwarf_info(follow_links=False).EH_CFI_entries()
    for entry in (each for each in entries if isinstance(each, FDE)):
        for row in {row["pc"]: row for row in entry.get_decoded().table}.values():
            if row["pc"] < entry["initial_location"] + entry["address_range"]:
                rows += 1
                ours, cfa = rules_at(elf, row["pc"]), row["cfa"]
                if cfa.expr:
                    assert list(ours["cfa"].expr) == cfa.expr
                else:
                    assert ours["cfa"] == (cfa.reg, cfa.offset, None)
                saved = {n: r.arg for n, r in row.items() if getattr(r, "type", "") == "OFFSET"}
                assert saved == {
                    n: r.arg for n, r in ours.items() if isinstance(getattr(r, "arg", None), int)
                }
    assert rows > 1000


@pytest.mark.parametrize(("compiler", "version"), [*BUILDS, ("g++", "-gdwarf64")])
def test_entries(build, programs, compiler, version):
    program = build(programs / "layout.cpp", "-O2", "-g", version, compiler=compiler)
    dwarf = Dwarf(partial(section, load_elf(program)))
    with open(program, "rb") as file:
        [unit] = ELFFile(file).get_dwarf_info().iter_CUs()
        expected = [die for die in unit.iter_DIEs() if not die.is_null()]
    assert dwarf.units[0].tree.find(lambda *_: True) == [die.offset for die in expected]
    for die in expected[1:]:
        entry = dwarf.entry_at(die.offset)
        assert entry.parent is dwarf.entry_at(die.get_parent().offset)
        children = [child.offset for child in die.iter_children() if child.tag == "DW_TAG_member"]
        assert [child.offset for child in entry.children("member")] == children
        if "DW_AT_name" in die.attributes:
            assert entry.name == die.attributes["DW_AT_name"].value.decode()
        if "DW_AT_type" in die.attributes:
            target = die.get_DIE_from_attribute("DW_AT_type")
            assert entry.reference("type") is dwarf.entry_at(target.offset)


@pytest.mark.parametrize(("compiler", "version"), BUILDS)
def test_lines_and_inlined_frames(build, programs, compiler, version):
    need("llvm-symbolizer")
    program = build(programs / "layout.cpp", "-O2", "-g", version, compiler=compiler)
    elf = load_elf(program)
    functions = [s for s in elf.symbols(SymbolKind.FUNCTION) if re.match("main$|_Z", s.name)]
    addresses = [s.address + offset for s in functions for offset in range(s.size)]
    command = ["llvm-symbolizer", "--functions=none", "-e", program]
    answers = subprocess.check_output(command, input="\n".join(map(hex, addresses)), text=True)
    info = DebugInfo(elf)
    assert len(addresses) > 100
    for address, answer in zip(addresses, answers.strip().split("\n\n"), strict=True):
        positions = [frame.position for frame in info.frames_at(address)]
        ours = [f"{file}:{line}:{column}" for file, line, column in positions]
        assert ours == list(map(os.path.normpath, answer.splitlines())), hex(address)
