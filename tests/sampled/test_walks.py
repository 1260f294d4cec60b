"""Strides as the code gives them. The expected ones are those of the source."""

import pytest
from sampled.conftest import SOURCE
from sampled.scenes import BIAS

from whymiss.symbols.elf import SymbolKind, load_elf
from whymiss.symbols.x86.effects import operations
from whymiss.symbols.x86.walks import walk_at


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("function", "strides"),
    [
        ("along_rows", {8}),
        ("down_columns", {8 * 2048}),
        ("advance", {128}),
        ("look_up", {0}),
        ("follow", {0}),
        ("count", set()),
        ("with_pitch", set()),
    ],
)
def test_the_stride_of_a_loop(build, level, function, strides):
    elf = load_elf(build(SOURCE, level, "-g", "-fno-tree-vectorize", "-pie", "-fPIE"))
    _, start, size = next(s for s in elf.symbols(SymbolKind.FUNCTION) if s.name == function)
    walks = [walk_at(elf, op.address) for op in operations(elf.read(start, size), start)]
    assert {walk.stride for walk in walks if walk} - {None} == strides


def test_a_stride_in_a_register_comes_from_a_sample(program):
    elf, load = load_elf(program.path), program.load_in("with_pitch") - BIAS
    registers = dict.fromkeys(["rax", "rcx", "rdx", "rsi", "rdi", "r8"], 4000)
    assert walk_at(elf, load, registers).stride in (
        4000,
        8 * 4000,
    )  # scaled before the loop, or in it


def test_accesses_that_keep_step(program):
    elf = load_elf(program.path)
    walk = walk_at(elf, program.load_in("advance") - BIAS)
    offsets = sorted({ahead for ahead, _ in walk.company})
    assert (offsets[-1] - offsets[0], len(offsets), walk.size) == (8, 2, 8)
    assert walk_at(elf, program.load_in("count") - BIAS).is_written
    assert not walk_at(elf, program.load_in("along_rows") - BIAS).is_written
