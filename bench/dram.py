"""Measures what --dram adds to runs of memory-bound programs. Fails if it is half or more."""

import argparse
import itertools
import sys
from pathlib import Path

from measure import PROFILE, WHYMISS, measure, median, print_table
from workloads import compiled

import whymiss

LIMIT = 0.5
MACHINES = "skylake-sp", str(Path(__file__).parents[1] / "examples/machines/two-level.toml")
# Each has several times the data that the machine's caches hold.
PROGRAMS = {
    "stream": lambda: (compiled("stream", 4_000_000, 10), []),
    "hash": lambda: (compiled("hash", 4_000_000, 1), []),
    "sparse, 8 threads": lambda: (compiled("sparse", 600_000, 2, "-fopenmp"), ["--threads", "8"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", nargs="+", default=MACHINES)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    options = parser.parse_args()
    rows, worst = [], 0.0
    for machine, name in itertools.product(options.machines, options.programs):
        command, threads = PROGRAMS[name]()
        run = [*WHYMISS, "run", "--machine", machine, *threads, "--force", "-o", str(PROFILE)]
        pairs = [
            [measure([*run, *flag, "--", *command]) for flag in ([], ["--dram"])]
            for _ in range(options.repeats)
        ]
        plain, modelled = map(median, zip(*pairs, strict=True))
        [row] = whymiss.open(PROFILE).query("SELECT sum(requests) AS requests FROM dram")
        added = modelled.wall / plain.wall - 1
        worst = max(worst, added)
        times = [f"{each.wall:.2f} s" for each in (plain, modelled)]
        shares = [f"{share:.0%}" for share in (added, modelled.cpu / plain.cpu - 1)]
        rows.append([Path(machine).stem, name, f"{row['requests'] / 1e6:.0f} M", *times, *shares])
    header = ["machine", "program", "requests", "run", "with --dram", "added", "added CPU time"]
    print_table(header, rows)
    if worst >= LIMIT:
        sys.exit(f"--dram added {worst:.0%}; the limit is {LIMIT:.0%}.")


if __name__ == "__main__":
    main()
