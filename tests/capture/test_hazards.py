"""Programs behave under whymiss as they do natively, and the profile misses nothing."""

import os
import re
import signal
from pathlib import Path

import pytest
from driver import TWO_LEVEL, TWO_SOCKET, assert_expected_accesses, run, run_like_native, totals

PROGRAMS = Path(__file__).parent / "programs"
HAZARDS = sorted((PROGRAMS / "hazards").iterdir())
FLAGS = "-O2", "-g", "-pthread"
LIBRARY = *FLAGS, "-shared", "-fPIC"


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out.whymiss"


def check(profile, command, **options):
    result = run_like_native(profile, command, TWO_SOCKET, **options)
    assert result.returncode == 0, result.stderr
    assert_expected_accesses(profile, result.stderr)


def hazard_command(build, source):
    flags, arguments = [], []
    match source.stem:
        case "huge_static_array":
            flags = ["-mcmodel=medium"]
        case "openmp":
            flags = ["-fopenmp"]
        case "thread_in_constructor":
            flags = ["-Wl,--no-as-needed", build(PROGRAMS / "early_thread.c", *LIBRARY)]
        case "library_reloaded" | "library_after_huge_mapping":
            arguments = [build(PROGRAMS / "plugin.c", *LIBRARY, f"-DNUMBER={n}") for n in (1, 2)]
    return [build(source, *FLAGS, *flags), *arguments]


@pytest.mark.parametrize("source", HAZARDS, ids=lambda source: source.stem)
def test_hazard(build, profile, source):
    check(profile, hazard_command(build, source))


@pytest.mark.parametrize("name", ["signal_mid_block", "thread_spin_wait", "fork_among_threads"])
def test_hazard_on_one_host_cpu(build, profile, name):
    one = {min(os.sched_getaffinity(0))}
    command = hazard_command(build, PROGRAMS / "hazards" / f"{name}.c")
    check(profile, command, preexec_fn=lambda: os.sched_setaffinity(0, one))


def test_processes_and_threads_are_told_apart(build, profile):
    check(profile, hazard_command(build, PROGRAMS / "hazards" / "fork_among_threads.c"))
    # The parent has three threads, and each of its five children two.
    assert len(totals(profile, "loads", by="process")) == 1 + 5
    assert len(totals(profile, "loads", by="concat(process, ':', thread)")) == 3 + 5 * 2


@pytest.mark.parametrize(
    "wrapper",
    [
        ["sh", "-c", '"$0" "$@"'],
        ["sh", "-c", '"$0" "$@" | cat; ("$0" "$@" &  wait); exec "$0" "$@"'],
        ["env", "NAME=value"],
        ["env", "-i"],
        ["./script"],
        ["./script-through-env"],
    ],
    ids=["sh", "sh-pipeline", "env", "env-cleared", "script", "script-through-env"],
)
def test_wrappers_are_followed(build, profile, wrapper):
    for name, interpreter in ("script", "/bin/sh"), ("script-through-env", "/usr/bin/env sh"):
        Path(name).write_text(f'#!{interpreter}\ncd / && exec "$@"\n')
        Path(name).chmod(0o755)
    check(profile, [*wrapper, build(PROGRAMS / "ending.c", *FLAGS), "exit", "0"])


@pytest.mark.fresh
class TestSurroundings:
    """The program inherits what it would without whymiss."""

    @pytest.fixture
    def program(self, build):
        return build(PROGRAMS / "surroundings.c", *FLAGS)

    def test_arguments_and_input(self, profile, program):
        arguments = ["", "two words", "--help", "--", "-o", "$HOME", "[red]é"]
        check(profile, [program, *arguments], input="some input\n")

    def test_bare_environment(self, profile, program):
        # In the C locale, Python adds LC_CTYPE to its own environment (PEP 538).
        check(profile, [program], env={"ONLY": "this"})

    def test_own_preloaded_library(self, build, profile, program):
        library = build(PROGRAMS / "plugin.c", *LIBRARY, "-DNUMBER=1")
        check(profile, [program], env=os.environ | {"LD_PRELOAD": str(library)})

    def test_found_on_the_path(self, profile, program):
        path = f"{program.parent}:{os.environ['PATH']}"
        check(profile, [program.name], env=os.environ | {"PATH": path})

    def test_open_descriptor(self, profile, program):
        with open(os.devnull) as inherited:
            check(profile, [program], pass_fds=[inherited.fileno()])

    def test_ignored_and_blocked_signals(self, profile, program):
        def like_nohup():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})

        check(profile, [program], preexec_fn=like_nohup)


@pytest.mark.parametrize(("machine", "cpus"), [(TWO_LEVEL, 1), (TWO_SOCKET, 8)], ids=["1", "8"])
def test_program_sees_the_simulated_cpus(build, profile, machine, cpus):
    result = run(profile, [build(PROGRAMS / "cpu_count.c", *FLAGS, "-fopenmp")], machine)
    assert result.returncode == 0, result.stderr
    answers = dict(line.split() for line in result.stdout.splitlines())
    assert set(answers.values()) == {str(cpus)}, answers


COMPILERS = {"gcc": "c", "clang": "c", "g++": "cpp", "gfortran": "f90", "rustc": "rs"}


def compiler_flags(compiler, level, pie, stripped):
    if compiler == "rustc":
        return [
            f"-Copt-level={level}",
            f"-Crelocation-model={'pic' if pie else 'static'}",
            "-Cstrip=symbols" if stripped else "-g",
        ]
    return [
        f"-O{level}",
        *(["-fPIE", "-pie"] if pie else ["-fno-PIE", "-no-pie"]),
        *(["-march=native"] if level == 3 else []),
        "-s" if stripped else "-g",
    ]


@pytest.mark.parametrize("level", range(4), ids="O{}".format)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_compiler(build, profile, compiler, level):
    # Each compiler, and each level, meets all four combinations of PIE and stripping.
    stripped, pie = divmod((level + list(COMPILERS).index(compiler)) % 4, 2)
    source = PROGRAMS / "compilers" / f"program.{COMPILERS[compiler]}"
    program = build(source, *compiler_flags(compiler, level, pie, stripped), compiler=compiler)
    result = run_like_native(profile, [program], TWO_LEVEL)
    assert result.returncode == 0, result.stderr
    stores = {name: count for name, (count,) in totals(profile, "stores").items()}
    if stripped:
        assert max(stores.values()) >= 1_000_000
    else:
        # Fortran and Rust may qualify the name with its module.
        named = [
            count
            for name, count in stores.items()
            if re.fullmatch(r"(\w+(::|%))*witness", name or "")
        ]
        assert named == [1_000_000]
