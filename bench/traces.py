"""Measures how small traces are, and times recording and replay against Cachegrind."""

import argparse
import re
import shutil
import subprocess
import sys
from statistics import geometric_mean
from typing import NamedTuple

from measure import PROFILE, TWO_LEVEL, WHYMISS, measure, print_table
from speed import time_tool
from workloads import SCRATCH, WORKLOADS, compiled

from whymiss.trace.container import Reader
from whymiss.trace.recording import NAMES

TRACE = SCRATCH / "latest.trace"
RECORD = [*WHYMISS, "record", "--force", "-o", str(TRACE), "--"]
REPLAY = [*WHYMISS, "replay", str(TRACE), "--machine", TWO_LEVEL, "-o", str(PROFILE)]
PLAIN_ACCESS = 5  # bytes
PREFIXES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9}


class Sample(NamedTuple):
    size: int
    rounds: int
    target: int  # the least ratio, with all the rounds


SAMPLES = {
    "stencil": Sample(150, 200, 150_000),
    "blocked": Sample(1000, 5, 40_000),
    "gradients": Sample(200_000, 75, 5),
    "sort": Sample(2_000_000, 12, 3),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    tasks = parser.add_subparsers(required=True)
    sizes = tasks.add_parser("sizes", help="compression ratios; fails if one misses its target")
    sizes.add_argument("--programs", nargs="+", choices=SAMPLES, default=list(SAMPLES))
    sizes.add_argument("--quick", action="store_true", help="a tenth of the rounds, and no targets")
    sizes.set_defaults(task=print_sizes)
    times = tasks.add_parser("times", help="record and replay against one Cachegrind run")
    times.add_argument("--programs", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    times.add_argument(
        "--reuse", action="store_true", help="take Cachegrind's figures from this or speed.py"
    )
    times.set_defaults(task=print_times)
    return parser.parse_args()


def record(command: list[str]) -> float:
    """Returns the accesses, as `whymiss record` rounds them."""
    said = subprocess.run([*RECORD, *command], capture_output=True, text=True).stderr
    count = re.search(r"([\d.]+) ?([kMG]?) accesses are in", said)
    if not count:
        sys.exit(f"{said}\n{' '.join(command)} was not recorded")
    return float(count[1]) * PREFIXES[count[2]]


def trace_sizes() -> tuple[int, int]:
    """The bytes of the names, and of all the rest of the file."""
    reader = Reader(TRACE)
    for _ in reader.chunks(only=set()):
        pass
    if reader.ending:
        sys.exit(reader.ending)
    return reader.stored[NAMES], TRACE.stat().st_size - reader.stored[NAMES]


def print_sizes(options: argparse.Namespace) -> None:
    rows, missed = [], []
    for name in options.programs:
        size, rounds, target = SAMPLES[name]
        accesses = record(compiled(name, size, max(1, rounds // 10) if options.quick else rounds))
        names, events = trace_sizes()
        ratio = PLAIN_ACCESS * accesses / events
        print(f"{name}: {ratio:,.1f}x", file=sys.stderr)
        sizes = f"{accesses / 1e9:.2f} G", f"{events:,}", f"{names:,}"
        rows.append([name, *sizes, f"{ratio:,.0f}x", f"{target:,}x"])
        if ratio < target and not options.quick:
            missed.append(name)
    print(f"Ratios are against {PLAIN_ACCESS} bytes an access, and leave out the names.\n")
    print_table(["program", "accesses", "bytes", "bytes of names", "ratio", "target"], rows)
    if missed:
        sys.exit(f"Below the target: {', '.join(missed)}.")


def print_times(options: argparse.Namespace) -> None:
    if not shutil.which("valgrind"):
        sys.exit("Install valgrind to compare with Cachegrind.")
    rows, gains = [], []
    for name in options.programs:
        command = WORKLOADS[name]()
        shutil.rmtree(PROFILE, ignore_errors=True)
        TRACE.unlink(missing_ok=True)  # or else freeing the last one would be timed
        cachegrind = time_tool("cachegrind", name, command, runs=1, reuse=options.reuse)
        recording = measure([*RECORD, *command])
        if cachegrind.output != recording.output:
            sys.exit(f"The output of {name} differs between Cachegrind and whymiss.")
        replay = measure(REPLAY)
        gains.append(cachegrind.wall / (recording.wall + replay.wall))
        print(f"{name}: {gains[-1]:.2f}x", file=sys.stderr)
        costs = [f"{run.wall:.2f} / {run.cpu:.2f}" for run in (cachegrind, recording, replay)]
        rows.append([name, *costs, f"{gains[-1]:.2f}x", f"{sum(trace_sizes()) / 2**20:,.2f}"])
    rows.append(["geometric mean", "", "", "", f"{geometric_mean(gains):.2f}x", ""])
    print("Wall seconds / CPU seconds. The speed-up is of record and replay, in wall time.\n")
    print_table(["program", "cachegrind", "record", "replay", "speed-up", "trace MiB"], rows)


def main() -> None:
    options = parse_options()
    try:
        options.task(options)
    finally:
        TRACE.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
