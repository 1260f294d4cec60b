"""Measures start-up time, and memory for long runs and for a large working set."""

import argparse
import json
import subprocess
import sys

from measure import (
    PROFILE,
    TWO_SOCKET,
    WHYMISS,
    measure,
    measure_whymiss,
    median,
    on_threads,
    print_table,
)
from workloads import compiled

START_UP_LIMIT = 1.0  # seconds
MEMORY_LIMIT = 1024  # MiB beyond the program's own
WORKING_SET, WORKING_SET_LIMIT = 8192, 2048  # MiB, and MiB beyond that

# The shorter run of each pair shows whether memory grows.
LONG_RUNS = {
    "1 G accesses": ("accesses", 1_000_000, 1_000),
    "10 G accesses": ("accesses", 1_000_000, 10_000),
    "1 M allocations": ("allocations", 1_000, 1_000),
    "10 M allocations": ("allocations", 1_000, 10_000),
}


def total(column: str, view: str) -> int:
    sql = f"SELECT sum({column})::BIGINT AS total FROM {view}"
    answer = subprocess.check_output([*WHYMISS, "query", str(PROFILE), sql, "--format", "json"])
    return int(json.loads(answer)[0]["total"])


def accesses_in_profile() -> int:
    return total("loads + stores", "costs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machine", default="host")
    machine = parser.parse_args().machine

    start_up = median(measure_whymiss(["true"], machine) for _ in range(5))
    rows = [["true", f"{accesses_in_profile():,}", f"{start_up.wall:.2f}", ""]]
    broken = [f"true takes {START_UP_LIMIT:g} s or more"] if start_up.wall >= START_UP_LIMIT else []
    for label, workload in LONG_RUNS.items():
        print(f"{label}...", file=sys.stderr)
        command = compiled(*workload)
        native, profiled = measure(command), measure_whymiss(command, machine)
        extra = profiled.mebibytes - native.mebibytes
        rows.append([label, f"{accesses_in_profile():,}", f"{profiled.wall:.2f}", f"{extra:.0f}"])
        if extra >= MEMORY_LIMIT:
            broken.append(f"{label} take {MEMORY_LIMIT} MiB or more")

    label = f"{WORKING_SET >> 10} GiB on two nodes"
    print(f"{label}...", file=sys.stderr)
    command = compiled("pages", WORKING_SET, 2, "-fopenmp")
    native, profiled = measure(on_threads(8, command)), measure_whymiss(command, TWO_SOCKET, 8)
    extra = profiled.mebibytes - native.mebibytes
    rows.append([label, f"{accesses_in_profile():,}", f"{profiled.wall:.2f}", f"{extra:.0f}"])
    if extra >= WORKING_SET_LIMIT:
        broken.append(f"{label} take {WORKING_SET_LIMIT} MiB or more")
    if total("size", "pages") < WORKING_SET << 20:
        broken.append(f"{label} lose pages")
    print_table(["run", "accesses seen", "wall seconds", "MiB beyond the program's"], rows)
    if broken:
        sys.exit(f"Over the limit: {'; '.join(broken)}.")


if __name__ == "__main__":
    main()
