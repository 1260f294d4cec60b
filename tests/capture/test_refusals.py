"""What whymiss cannot profile gets one sentence before any work, or is listed if it is a child."""

import errno
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from driver import TWO_LEVEL, assert_expected_accesses, run, run_like_native
from toolchain import need

import whymiss

PROGRAMS = Path(__file__).parent / "programs"
PROFILE = Path("out.whymiss")
REFUSED, NOT_EXECUTABLE, NOT_FOUND = 2, 126, 127
ELF_MACHINE, EM_AARCH64 = 18, 183


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def program(build):
    """A program that can be profiled, as a copy that a test may spoil."""
    shutil.copy(build(PROGRAMS / "ending.c", "-O2", "-g", "-pthread"), "program")
    return Path("program").absolute()


def assert_refused(command, cause, status=REFUSED, machine=None):
    before = set(os.listdir())
    result = run(PROFILE, command, machine)
    assert result.returncode in {status, REFUSED}, result.stderr
    assert result.stdout == ""
    assert set(os.listdir()) == before
    # The cause must be told by the message, not by the name of a test's directory.
    message = result.stderr.strip().replace(str(Path.cwd()), "")
    assert re.search(cause, message, re.IGNORECASE), message
    assert "expect witness" not in message, "the program ran"
    assert "\n" not in message
    assert not re.search(r"[a-z]\. [A-Z]", message), "more than one sentence"


@pytest.mark.parametrize("name", ["no-such-program", "./no-such-program", "[red]no-such-program"])
def test_missing(name):
    assert_refused([name], re.escape(name), NOT_FOUND)


def test_not_executable(program):
    program.chmod(0o644)
    assert_refused([program], "execut", NOT_EXECUTABLE)


def test_directory():
    Path("folder").mkdir()
    assert_refused(["./folder"], "directory", NOT_EXECUTABLE)


def test_script_with_missing_interpreter(program):
    program.write_text("#!/no/such/interpreter\n")
    assert_refused([program], "/no/such/interpreter", NOT_FOUND)


def test_truncated(program):
    program.write_bytes(program.read_bytes()[:40])
    assert_refused([program], "program", NOT_EXECUTABLE)


def test_32_bit(build):
    # Linked without a C library, so that it needs no 32-bit packages.
    shutil.copy(build(PROGRAMS / "exit_32.S", "-m32", "-nostdlib", "-pie"), "program")
    assert_refused(["./program"], "32-bit")


def test_library(build):
    library = build(PROGRAMS / "plugin.c", "-shared", "-fPIC", "-DNUMBER=1", "-Wl,-e,0xffffff")
    assert_refused([library], "no entry point")


@pytest.mark.parametrize("mode", [0o4755, 0o2755], ids=["user", "group"])
def test_set_id(program, mode):
    if os.geteuid() == 0:
        os.chown(program, 65534, 65534)
    program.chmod(mode)
    assert_refused([program, "exit", "0"], "set-?[ug]")


def test_foreign(program):
    image = bytearray(program.read_bytes())
    struct.pack_into("<H", image, ELF_MACHINE, EM_AARCH64)
    program.write_bytes(image)
    assert_refused([program], "x86-64", NOT_EXECUTABLE)


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_go(tmp_path_factory, mode):
    need("go")
    Path("main.go").write_text("package main\n\nfunc main() {}\n")
    cache = tmp_path_factory.getbasetemp() / "go-cache"
    subprocess.run(
        ["go", "build", f"-buildmode={mode}", "-o", "program", "main.go"],
        env=os.environ | {"GOCACHE": str(cache)},
        check=True,
    )
    assert_refused(["./program"], r"\bGo\b")


def test_jvm():
    need("java")
    assert_refused(["java", "-version"], "JVM|Java virtual")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[memory]", "[memory", r"machine\.toml"),
        ("ways = 8", "ways = 0", "ways"),
        ("ways = 8", "wayz = 8", "way[sz]"),
        ('"32 KiB"', '"plenty"', "plenty"),
    ],
    ids=["syntax", "range", "key", "size"],
)
def test_bad_machine_file(program, old, new, cause):
    Path("machine.toml").write_text(TWO_LEVEL.read_text().replace(old, new))
    assert_refused([program, "exit", "0"], cause, machine="machine.toml")


@pytest.mark.parametrize("machine", ["absent.toml", "no-such-preset"])
def test_missing_machine(program, machine):
    assert_refused([program, "exit", "0"], machine, machine=machine)


def test_earlier_profile_is_kept(program):
    PROFILE.mkdir()
    (PROFILE / "earlier").write_text("result")
    assert_refused([program, "exit", "0"], r"out\.whymiss")
    assert (PROFILE / "earlier").read_text() == "result"


def test_missing_library_leaves_no_profile(build):
    """The dynamic loader gives up before the program starts, so there is no result to keep."""
    library = build(PROGRAMS / "plugin.c", "-shared", "-fPIC", "-DNUMBER=1", "-Wl,-soname,gone.so")
    result = run(PROFILE, [build(PROGRAMS / "ending.c", "-Wl,--no-as-needed", library)])
    assert result.returncode in {NOT_FOUND, REFUSED}
    assert "gone.so" in result.stderr
    assert not PROFILE.exists()


def test_unfollowable_child_runs_natively_and_is_listed(build, program):
    shutil.copy(build(PROGRAMS / "surroundings.c", "-O2"), "outsider")
    Path("outsider").chmod(0o4755)
    script = 'env -i ONLY=this ./outsider 2>/dev/null; echo $?; "$0" exit 3'
    Path("script").write_text(script)
    result = run_like_native(PROFILE, ["sh", "-c", ". ./script", program], TWO_LEVEL)
    assert result.returncode == 3
    assert "outsider" in result.stderr
    assert "setuid" in result.stderr
    assert_expected_accesses(PROFILE, result.stderr)


def test_a_program_that_may_not_be_read_is_not_blamed(monkeypatch):
    def deny(pid):  # as Yama does with a ptrace_scope of 2
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr("whymiss.capture.process.ProcessMemory", deny)
    with pytest.raises(whymiss.WhymissError, match=r"could not be read \(Permission denied\)"):
        whymiss.run(["touch", "ran"])
    assert Path("ran").exists()
