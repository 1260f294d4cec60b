"""Programs that glibc's loader does not start are followed like any other."""

import os
import random
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from driver import (
    TWO_SOCKET,
    assert_expected_accesses,
    in_process,
    query,
    run_here_like_native,
    run_like_native,
    totals,
)

import whymiss
from whymiss.errors import WhymissError
from whymiss.symbols.archives import code_defining
from whymiss.symbols.elf import load_elf
from whymiss.symbols.linked_libraries import library_at
from whymiss.symbols.stripped import with_symbols

PROGRAMS = Path(__file__).parent / "programs"
PROFILE = Path("out.whymiss")
FLAGS = "-O2", "-g", "-pthread"
LINKS = {
    "static": ("cc", "-static"),
    "static-pie": ("cc", "-static-pie"),
    "static-musl": ("musl-gcc", "-static"),
    "dynamic-musl": ("musl-gcc",),
}
THREADS, COUNT = 3, 128  # as in storage.c


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def linked(build):
    def link(source, kind="static", *more):
        compiler, *flags = LINKS[kind]
        return build(PROGRAMS / source, *FLAGS, *flags, *more, compiler=compiler)

    return link


def check(command, **options):
    result = run_here_like_native(PROFILE, command, TWO_SOCKET, **options)
    assert result.returncode == 0, result.stderr
    assert_expected_accesses(PROFILE, result.stderr)
    return result


def report():
    return " ".join(in_process("report", PROFILE).stdout.split())


def assert_storage_is_seen(profile):
    sql = "SELECT sum(stores) AS n FROM costs WHERE object = 'counts' AND function = 'fill'"
    assert query(profile, sql) == [{"n": THREADS * COUNT}]
    locks = query(profile, "SELECT object, acquisitions FROM locks WHERE function = 'use_storage'")
    assert locks == [{"object": "guard", "acquisitions": THREADS * COUNT}]


def script(name, first_line):
    Path(name).write_text(f"{first_line}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


@pytest.mark.parametrize("kind", LINKS)
def test_names_locks_and_identity(linked, kind):
    """The plain static one is the interpreter of nested scripts."""
    program = linked("storage.c", kind)
    if kind == "static":
        program = script("outer", "#!" + script("inner", f"#! {program}  one argument "))
    result = check([program, "", "two words"])
    assert_storage_is_seen(PROFILE)
    assert f"8 CPUs, heap {'apart' if kind == 'static-pie' else 'after'}" in result.stderr
    assert "with -g" not in report()


def test_replay_without_the_program(linked, capfd):
    program = Path(shutil.copy(linked("storage.c"), "program")).absolute()
    trace = whymiss.record(program)
    program.unlink()
    whymiss.replay(trace, output=PROFILE)
    assert_expected_accesses(PROFILE, capfd.readouterr().err)
    assert_storage_is_seen(PROFILE)


def test_execs_in_both_directions(linked):
    """The shell is dynamic, system.c starts it again, and exec.c uses /proc and a descriptor."""
    programs = linked("hazards/system.c"), linked("hazards/exec.c", "static-musl")
    check(["sh", "-c", '"$0" && exec "$1"', *programs])
    executables = {row["executable"] for row in query(PROFILE, "SELECT executable FROM processes")}
    assert executables >= set(map(str, programs))


def test_runtime_with_a_space_in_its_path_and_no_execute_bit(linked, monkeypatch):
    spec = find_spec("whymiss.capture._runtime")
    monkeypatch.setattr(spec, "origin", shutil.copyfile(spec.origin, os.path.abspath("run time")))
    monkeypatch.setattr("whymiss.capture.preloading.find_spec", lambda _: spec)
    check([linked("hazards/exec.c", "static-musl")])


def test_surroundings(linked):
    environment = {"ONLY": "this", "LD_PRELOAD": "libm.so.6"}
    with open(os.devnull) as inherited:
        options = {"env": environment, "pass_fds": [inherited.fileno()], "input": "text"}
        result = run_like_native(PROFILE, [linked("surroundings.c"), "é"], **options)
    assert result.returncode == 0, result.stderr
    assert_expected_accesses(PROFILE, result.stderr)


def test_openmp(linked):
    check([linked("hazards/openmp.c", "static", "-fopenmp")])
    waits = query(PROFILE, "SELECT DISTINCT kind FROM waits WHERE file LIKE '%openmp.c'")
    assert {row["kind"] for row in waits} == {"barrier", "region"}


@pytest.mark.parametrize(
    ("source", "flags"),
    [("program.f90", ["-O2", "-static"]), ("program.rs", ["-O", "-Ctarget-feature=+crt-static"])],
    ids=["fortran", "rust"],
)
def test_language(build, source, flags):
    result = run_here_like_native(PROFILE, [build(PROGRAMS / "compilers" / source, "-g", *flags)])
    assert result.returncode == 0, result.stderr
    stores = totals(PROFILE, "stores")
    assert [stores[name] for name in stores if name.endswith("witness")] == [(1_000_000,)]


def test_stripped(linked):
    """The allocator and the locks are recognised by the code in the system's archives."""
    result = run_here_like_native(PROFILE, [linked("storage.c", "static", "-s")], TWO_SOCKET)
    assert result.returncode == 0, result.stderr
    blocks = [n for name, (n,) in totals(PROFILE, "stores").items() if "heap at storage+" in name]
    assert COUNT in blocks
    locks = query(PROFILE, "SELECT kind, acquisitions AS n FROM locks WHERE n > 1 ORDER BY n")
    assert locks == [{"kind": "join", "n": THREADS - 1}, {"kind": "mutex", "n": THREADS * COUNT}]


@pytest.mark.parametrize("kind", ["static", "static-musl"])
def test_recognised_functions_are_the_linker_s(linked, kind):
    """Nor is any of the program's own code taken for the library's."""
    whole = load_elf(linked("storage.c", kind))
    stripped = with_symbols(load_elf(linked("storage.c", kind, "-s")))
    assert all(set(names) & set(whole.names_at(at)) for at, names in stripped.functions.items())
    for elf in whole, stripped:
        assert library_at(elf, whole.lookup("pthread_mutex_lock")) == "libc.a"
        assert not library_at(elf, whole.lookup("use_storage"))


def test_damaged_archives(build):
    subprocess.run(["ar", "rc", "lib.a", build(PROGRAMS / "storage.c", "-c")], check=True)
    archive, chance, wanted = Path("lib.a").read_bytes(), random.Random(1), re.compile(rb"main")
    names = {each.name for code in code_defining(archive, wanted) for each in code.functions}
    assert names >= {"main", "fill", "use_storage"}
    for _ in range(500):
        damaged = bytearray(archive[: chance.choice([None, chance.randrange(1, len(archive))])])
        for _ in range(30):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        for code in code_defining(bytes(damaged), wanted):
            assert all(piece in damaged for _, piece in code.pieces)


def test_regions_and_allocations_in_bare_code(linked):
    """The block is allocated while nothing is measured."""
    assert run_here_like_native(PROFILE, [linked("storage.c")], only_in="fill").returncode == 0
    stores = totals(PROFILE, "stores")
    assert (stores["grid"], stores["counts"]) == ((COUNT,), (THREADS * COUNT,))
    assert "table" not in stores


def test_regions_marked_with_the_header(linked):
    include = in_process("include").stdout.strip()
    check([linked("marked.c", "static-musl", f"-I{include}")], start_paused=True)


def test_unknown_c_library_is_noted(build):
    Path("bare.S").write_text(
        ".globl _start\n_start: push $60; pop %rax; xor %edi, %edi; syscall\n"
    )
    run_here_like_native(PROFILE, [build(Path("bare.S").absolute(), "-nostdlib", "-static", "-s")])
    assert "heap blocks and locks were not seen" in report()


def test_replacing_is_refused(build, linked, capfd):
    library = build(PROGRAMS / "storage.c", "-shared", "-fPIC")
    with pytest.raises(WhymissError, match="dynamically"):
        whymiss.run(linked("storage.c"), replace=f"main={library}")
    assert not capfd.readouterr().out
