"""Runs Debian's programs and part of CPython's tests natively and under `run`, and compares them.

A program must give the same output, status and files. A test must have the same result. A
program's profile must be whole, and a suite's gaps are listed. CPython's tests are in Debian's
libpython3.11-testsuite.
"""

import argparse
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from debian_files import prepare
from measure import WHYMISS
from workloads import ROOT

import whymiss

PYTHON = "/usr/bin/python3"
SUITES = (
    *("threading", "thread", "threading_local", "threadsignals", "queue", "signal", "faulthandler"),
    *("subprocess", "fork1", "wait4", "popen", "pty", "os", "posix", "mmap", "resource", "fcntl"),
    *("select", "poll", "ctypes"),
)
SLICE = 40  # tests
TIMINGS = ".ninja_log"  # a file that no two runs write alike
ACCIDENTS = re.compile(rb"(?<=process )\d+|0x00007f\w{10}")  # process ids and libraries' addresses


class Result(NamedTuple):
    status: int | None  # None if it took too long
    stdout: bytes
    stderr: bytes
    files: dict[str, tuple[int, bytes]]


class Bench:
    def __init__(self, scratch: Path, patience: float) -> None:
        self._original, self._work = scratch / "original", scratch / "work"
        self._profile = scratch / "profile"
        self._patience = patience
        prepare(self._original)

    def both(self, command: list[str], stdin: str = os.devnull) -> tuple[Result, Result]:
        shutil.rmtree(self._profile, ignore_errors=True)
        profiled = [*WHYMISS, "run", "-o", str(self._profile), "--", *command]
        return self._run(command, stdin), self._run(profiled, stdin)

    def _run(self, command: list[str], stdin: str) -> Result:
        shutil.rmtree(self._work, ignore_errors=True)
        shutil.copytree(self._original, self._work)
        environment = {"PATH": os.environ["PATH"], "HOME": str(self._work), "LANG": "C.UTF-8"}
        environment["XDG_CACHE_HOME"] = str(self._work.with_name("cache"))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with (
            open(self._work / stdin) as source,
            subprocess.Popen(
                command, cwd=self._work, env=environment, stdin=source, process_group=0, **pipes
            ) as process,
        ):
            try:
                stdout, stderr = process.communicate(timeout=self._patience)
            except BaseException as reason:
                os.killpg(process.pid, signal.SIGKILL)
                if isinstance(reason, subprocess.TimeoutExpired):
                    return Result(None, b"", b"", {})
                raise
        files = {
            str(path.relative_to(self._work)): (path.stat().st_mode, path.read_bytes())
            for path in self._work.rglob("*")
            if path.is_file() and path.name != TIMINGS
        }
        return Result(process.returncode, ACCIDENTS.sub(b"", stdout), stderr, files)

    def gaps(self) -> list[str]:
        """What the profile says that it missed, but for what a debugger has started."""
        if not self._profile.exists():
            return ["no profile"]
        profile = whymiss.open(self._profile)
        sql = """SELECT note FROM notes
                 UNION SELECT executable || ' ran natively: ' || reason FROM unfollowed
                     WHERE reason NOT LIKE '%debugger%'
                 UNION SELECT 'the profile is partial' FROM runs WHERE partial
                 UNION SELECT 'no accesses' FROM costs HAVING coalesce(sum(loads), 0) = 0"""
        return sorted(row["note"] for row in profile.query(sql))


def program_differences(bench: Bench, words: list[str]) -> list[str]:
    stdin = words.pop(0)[1:] if words[0].startswith("<") else os.devnull
    native, profiled = bench.both(words, stdin)
    if profiled.status is None:
        return ["no end in time"]
    files = {name for name, _ in native.files.items() ^ profiled.files.items()}
    checks = {
        f"status {profiled.status} for {native.status}": profiled.status == native.status,
        "another output": profiled.stdout == native.stdout,
        "other messages": profiled.stderr.startswith(native.stderr),
        f"other files: {', '.join(sorted(files))}": not files,
    }
    return [difference for difference, is_same in checks.items() if not is_same] + bench.gaps()


def verdicts(result: Result) -> dict[str, str]:
    _, report = result.files.get("results.xml", (0, b"<none/>"))
    return {
        case.attrib["name"]: next(
            (each.tag for each in case if each.tag in ("failure", "error", "skipped")), "passed"
        )
        for case in ElementTree.fromstring(report).iter("testcase")
    }


def selections(suite: str) -> list[list[str]]:
    """A profile has rows for each process, and those of test_subprocess would not fit in memory."""
    if suite != "subprocess":
        return [[]]
    listing = [PYTHON, "-m", "test", "--list-cases", f"test_{suite}"]
    cases = [f"--match={case}" for case in subprocess.check_output(listing, text=True).split()]
    return [cases[first : first + SLICE] for first in range(0, len(cases), SLICE)]


def suite_differences(bench: Bench, suite: str) -> tuple[int, list[str], set[str]]:
    """With the number of tests that passed natively, and the gaps in the profiles."""
    native, profiled, gaps = {}, {}, set()
    for selection in selections(suite):
        command = [PYTHON, "-m", "test", "--junit-xml", "results.xml", *selection, f"test_{suite}"]
        for found, result in zip((native, profiled), bench.both(command), strict=True):
            found |= verdicts(result)
        gaps.update(bench.gaps())
    passed = list(native.values()).count("passed")
    if not (native and profiled):
        return passed, ["no results"], gaps
    differences = [
        f"{name.split('.', 2)[-1]}: {profiled.get(name)} for {verdict}"
        for name, verdict in native.items()
        if profiled.get(name) != verdict
    ]
    return passed, differences, gaps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="programs, test_SUITE, `programs` or `tests`")
    parser.add_argument("--patience", type=float, default=900, help="seconds that make a hang")
    options = parser.parse_args()

    def is_wanted(*names: str) -> bool:
        return not options.names or not set(names).isdisjoint(options.names)

    lines = (ROOT / "bench" / "programs" / "debian.txt").read_text().splitlines()
    same, different, missing, tests, failed = set(), set(), set(), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.patience)
        for words in filter(None, (shlex.split(line, comments=True) for line in lines)):
            program = words[words[0].startswith("<")]
            if not is_wanted(name := Path(program).name, "programs"):
                continue
            if not shutil.which(program):
                missing.add(name)
            elif differences := program_differences(bench, words):
                print(f"{name:22} {'; '.join(differences)}", flush=True)
                different.add(name)
            else:
                same.add(name)
        for suite in SUITES:
            if is_wanted(f"test_{suite}", "tests"):
                passed, differences, gaps = suite_differences(bench, suite)
                print(f"test_{suite:17} {passed} pass natively, {len(differences)} differ")
                print("".join(f"    {it}\n" for it in differences), end="")
                print("".join(f"    (profile: {it})\n" for it in sorted(gaps)), end="", flush=True)
                tests, failed = tests + passed, failed + len(differences)
    print(f"Programs: {len(same - different)} as native, {len(different)} differ.")
    print(f"CPython: {tests:,} tests pass natively, {failed} differ.")
    if missing:
        print("Not installed:", *sorted(missing))
    sys.exit(bool(different or failed))


if __name__ == "__main__":
    main()
