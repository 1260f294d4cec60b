"""Runs a command and measures the whole tree of processes that it starts."""

import contextlib
import hashlib
import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from workloads import ROOT, SCRATCH

WHYMISS = [sys.executable, "-m", "whymiss"]
TWO_LEVEL = str(ROOT / "examples" / "machines" / "two-level.toml")
TWO_SOCKET = str(ROOT / "examples" / "machines" / "two-socket.toml")
PROFILE = SCRATCH / "latest.whymiss"
POLL_INTERVAL = 0.02  # seconds


class Measurement(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, user and system
    # The sum of each process's peak resident size. It errs high: shared pages count more than once.
    mebibytes: float
    output: str  # a digest of stdout


def note_peaks(pid: int, peaks: dict[int, int]) -> None:
    """Records the peak resident KiB of a process and its descendants, any of which may end now."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            peaks[pid] = int(peak[1])
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                note_peaks(int(child), peaks)


def measure(command: list[str]) -> Measurement:
    if not Path("/proc/thread-self/children").exists():
        sys.exit("This kernel does not list children in /proc; use one with CONFIG_PROC_CHILDREN.")
    peaks: dict[int, int] = {}
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        before, start = os.times(), time.perf_counter()
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        ) as process:
            handle = os.pidfd_open(process.pid)
            while not select.select([handle], [], [], POLL_INTERVAL)[0]:
                note_peaks(process.pid, peaks)
            os.close(handle)
        wall, after = time.perf_counter() - start, os.times()
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            complaint = stderr.read().decode(errors="replace")
            sys.exit(f"{complaint}\n{' '.join(command)} ended with status {process.returncode}")
        output = hashlib.file_digest(stdout, "sha256").hexdigest()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    return Measurement(wall, cpu, sum(peaks.values()) / 1024, output)


def measure_whymiss(command: list[str], machine: str, threads: int | None = None) -> Measurement:
    """Leaves the profile in PROFILE."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(PROFILE, ignore_errors=True)
    options = ["--machine", machine, *(["--threads", str(threads)] if threads else [])]
    return measure([*WHYMISS, "run", *options, "-o", str(PROFILE), "--", *command])


def on_threads(count: int, command: list[str]) -> list[str]:
    """Waiting is passive, or a host with fewer cores would spend its time on spinning."""
    return ["env", f"OMP_NUM_THREADS={count}", "OMP_WAIT_POLICY=passive", *command]


def median(measurements: Iterable[Measurement]) -> Measurement:
    """The run of median wall time."""
    runs = sorted(measurements)
    return runs[len(runs) // 2]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """Prints Markdown that also lines up in a terminal."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for label, *cells in header, rule, *rows:
        figures = map(str.rjust, cells, widths[1:])
        print("|", " | ".join([label.ljust(widths[0]), *figures]), "|")
