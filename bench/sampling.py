"""Times programs of about ten seconds natively, under `perf record` and under `whymiss sample`."""

import argparse
import shutil
import statistics

from measure import PROFILE, WHYMISS, measure, print_table
from workloads import SCRATCH, compiled

PROGRAMS = {
    "stencil": lambda: compiled("stencil", 150, 850),
    "hash": lambda: compiled("hash", 2_000_000, 170),
    "allocations": lambda: compiled("allocations", 1_000_000, 100),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--runs", type=int, default=3, help="of each, in turn")
    options = parser.parse_args()
    perf = ["perf", "record", "-q", "-e", "cpu-clock:u", "-F", "1000", "--user-regs"]
    prefixes = {
        "native": [],
        "perf record": [*perf, "-o", str(SCRATCH / "perf.data"), "--"],
        "whymiss sample": [*WHYMISS, "sample", "--force", "-o", str(PROFILE), "--"],
    }
    if not shutil.which("perf"):
        del prefixes["perf record"]
    rows = []
    for name in options.programs:
        command = PROGRAMS[name]()
        rounds = [
            [measure([*prefix, *command]).wall for prefix in prefixes.values()]
            for _ in range(options.runs)
        ]
        native, *others = map(statistics.median, zip(*rounds, strict=True))
        cells = [f"{wall:.2f} ({wall / native - 1:+.1%})" for wall in others]
        rows.append([name, f"{native:.2f}", *cells])
    print("Median wall seconds of the whole command, with start-up and the report.\n")
    print_table(["program", *prefixes], rows)


if __name__ == "__main__":
    main()
