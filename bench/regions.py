"""Times programs natively and under whymiss with nothing measured, as outside --only-in."""

import argparse
import shutil
import sys

from measure import (
    PROFILE,
    TWO_LEVEL,
    WHYMISS,
    Measurement,
    measure,
    median,
    on_threads,
    print_table,
)
from workloads import SCRATCH, THREADED, WORKLOADS, compiled

PROGRAMS = {
    **WORKLOADS,
    "calls": lambda: compiled("calls", 38, 4),
    "allocations": lambda: compiled("allocations", 10_000, 500),
    "stencil-omp": lambda: on_threads(2, THREADED["stencil-omp"]()),
}


def unmeasured(command: list[str]) -> Measurement:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(PROFILE, ignore_errors=True)
    options = "--start-paused", "--machine", TWO_LEVEL, "-o", str(PROFILE)
    return measure([*WHYMISS, "run", *options, "--", *command])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--runs", type=int, default=1, help="report the median of this many")
    options = parser.parse_args()
    runs = range(max(options.runs, 1))
    fixed = median(unmeasured(["true"]) for _ in range(3)).wall
    rows = []
    for name in options.programs:
        command = PROGRAMS[name]()
        native, bare = (median(tool(command) for _ in runs) for tool in (measure, unmeasured))
        if native.output != bare.output:
            sys.exit(f"{name} printed something else under whymiss.")
        stretch = bare.wall - fixed
        rows.append([name, f"{native.wall:.2f}", f"{stretch:.2f}", f"{stretch / native.wall:.2f}x"])
    print_table(["program", "native, s", "unmeasured, s", "ratio"], rows)
    print(f"\nTranslation is included. The {fixed:.2f} s that whymiss takes over `true` are not.")


if __name__ == "__main__":
    main()
