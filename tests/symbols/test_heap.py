"""Heap blocks are told apart by size, and must get the names that they have in the source."""

import pytest

from whymiss.events.objects import Offsets
from whymiss.symbols import process
from whymiss.symbols.names import Basis
from whymiss.symbols.source_text import statement_targets

C = {
    100000: "global",
    100001: "first",
    100002: "second",
    100016: "mesh.cells",
    100020: "mesh.weights",
    100032: "kept->cells",
    100004: "rows[]",
    100005: "scratch",
    100006: "aligned",
    1008: "list",
    104: "temporary",
}
CXX = {
    100001: "domain->inherited",
    160000: "domain->points",
    100004: "domain->flags",
    100006: "left.data",
    100007: "right.data",
    100008: "text",
    100009: "cache::lines",
    100010: "shared",
    201: "local",
    202: "grown",
    203: "small.data",
}
FORTRAN = {
    160000: "points",
    80008: "linked",
    80016: "local",
    80024: "patches(:)%flux",
    808: "near",
    816: "far",
    824: "automatic",
}
RUST = {
    160000: "world.points",
    100001: "world.bytes",
    100002: "world.spare",
    100004: "counts",
    100005: "pushed",
    203: "temporary",
}
CASES = [
    *(("heap.c", c, level, C) for c in ("cc", "clang") for level in ("-O0", "-O2")),
    ("heap.cpp", "g++", "-O2", CXX),
    ("heap.cpp", "clang++", "-O2", CXX),
    ("heap.cpp", "g++", "-O0", CXX | {100005: "domain->buckets[]"}),
    *(("heap.f90", "gfortran", level, FORTRAN) for level in ("-O0", "-O2")),
    ("heap.rs", "rustc", "-O", RUST),
]


@pytest.mark.parametrize(("source", "compiler", "level", "expected"), CASES)
def test_blocks_have_their_owners_names(build, programs, watch, source, compiler, level, expected):
    flags = ("-g", level) if compiler == "rustc" else (level, "-g")
    run = watch(build(programs / source, *flags, compiler=compiler))
    assert {size: run.named(size) for size in expected} == {s: {n} for s, n in expected.items()}
    assert not run.names.notes()
    for _, origin in run.objects(160000):  # an array of points
        assert run.names.field(origin, Offsets(8, 159992, 16), 8) == "y"


def test_a_pause_in_a_callee_does_not_name_a_block_after_its_local(build, programs, watch):
    assert watch(build(programs / "heirs.c", "-O0", "-g")).named(100000) == {"mesh->cells"}


def test_only_globals_that_may_hold_a_pointer_are_read(build, programs, watch, monkeypatch):
    read, variable = set(), process.variable
    monkeypatch.setattr(process, "variable", lambda entry: read.add(entry.name) or variable(entry))
    run = watch(build(programs / "globals.c", "-O0", "-g"))
    names = [run.named(size) for size in (100001, 100002, 100003)]
    assert names == [{"packed.askew"}, {"large.last"}, {"placed->cells"}]
    assert "packed" in read and not read & {"unused", "greeting"}


def test_a_base_class_lends_no_fields_to_the_rest_of_an_object(build, programs, watch):
    run = watch(build(programs / "heap.cpp", "-O2", "-g"))
    [(_, origin)] = run.objects(100016)
    assert run.names.describe(origin).name == "shape"
    assert run.names.field(origin, Offsets(24, 24, 0), 8) is None


def test_short_lived_blocks_need_neither_a_pause_nor_the_source(build, programs, watch, tmp_path):
    source = tmp_path / "heap.c"
    source.write_text((programs / "heap.c").read_text())
    program = build(source, "-O2", "-g")
    source.unlink()
    run = watch(program, pauses=False)
    for size in (104, 100000, 100001, 100002):
        assert run.named(size) == {C[size]}


def test_an_edited_source_lends_no_false_name(build, programs, watch, tmp_path):
    source = tmp_path / "heap.c"
    source.write_text((programs / "heap.c").read_text())
    program = build(source, "-O2", "-g")
    source.write_text("stranger = malloc(1);\n" * 100)
    assert watch(program).named(100007) == {"heap at heap.c:72"}


def test_without_debug_info_the_call_outside_the_wrapper_stands_in(build, programs, watch):
    program = build(programs / "heap.c", "-O2")
    run = watch(program)
    [first] = [run.names.describe(origin) for _, origin in run.objects(100001)]
    assert first.name.startswith("heap at main+0x")
    assert (first.basis, first.needs_debug_info) == (Basis.CALL_SITE, str(program))
    assert run.named(100000) == {"global"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("  grid->rows[i + 1] = make(n);", ("grid", "->", "rows", "[]")),
        ("  world.ids.push_back(i); // x = y", ("world", "ids")),
        ("if (posix_memalign((void **)&data, 64, n))", ("data",)),
        ("  ALLOCATE (a(i)%b(n, size(c)), stat=e)", ("a", "[]", "b")),
        ("  allocate (a(n), b(n))", None),
        ('  puts("x = y");', None),
        ("  if (p == q) grow();", None),
    ],
)
def test_statement_targets(line, expected):
    found = [steps for steps in statement_targets(line, 0) if steps[0] != "this"]
    assert found[:1] == ([expected] if expected else [])
