"""Times programs of about ten seconds natively, under `perf record` and under `whymiss sample`."""

import argparse
import shutil
import time

from measure import PROFILE, WHYMISS, measure, print_table
from workloads import SCRATCH, compiled

TIMES = SCRATCH / "times"
# Tells when a command began and ended, as seen from within the tool that runs it.
STAMPED = ["bash", "-c", f'began=$EPOCHREALTIME; "$@"; echo $began $EPOCHREALTIME > {TIMES}', "-"]
# Each with its size, and the rounds of a trial that tells how many it needs on this computer.
PROGRAMS = {"stencil": (150, 100), "hash": (2_000_000, 20), "allocations": (1_000_000, 12)}


def lasting(seconds: float, name: str) -> list[str]:
    size, rounds = PROGRAMS[name]
    idle, trial = (measure(compiled(name, size, count)).wall for count in (1, 1 + rounds))
    return compiled(name, size, max(round((seconds - idle) / (trial - idle) * rounds), 1))


def parts(prefix: list[str], command: list[str]) -> tuple[float, float, float]:
    """The seconds before the program, in it and after it."""
    shutil.rmtree(PROFILE, ignore_errors=True)
    launched = time.time()
    wall = measure([*prefix, *STAMPED, *command]).wall
    began, ended = map(float, TIMES.read_text().replace(",", ".").split())
    return began - launched, ended - began, launched + wall - ended


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--runs", type=int, default=3, help="of each, in turn")
    parser.add_argument("--seconds", type=float, default=10, help="that a program is to take")
    parser.add_argument("--without-perf", action="store_true")
    options = parser.parse_args()
    perf = ["perf", "record", "-q", "-e", "cpu-clock:u", "-F", "1000", "--user-regs"]
    prefixes = {
        "native": [],
        "perf record": [*perf, "-o", str(SCRATCH / "perf.data"), "--"],
        "whymiss sample": [*WHYMISS, "sample", "-o", str(PROFILE), "--"],
    }
    if options.without_perf or not shutil.which("perf"):
        del prefixes["perf record"]
    rows = []
    for name in options.programs:
        command = lasting(options.seconds, name)
        rounds = [[parts(each, command) for each in prefixes.values()] for _ in range(options.runs)]
        native, *others = (
            sorted(runs, key=sum)[len(runs) // 2] for runs in zip(*rounds, strict=True)
        )
        cells = [f"{sum(each):.2f} ({sum(each) / sum(native) - 1:+.1%})" for each in others]
        before, during, after = others[-1]
        split = f"{before:.2f}", f"{during / native[1] - 1:+.1%}", f"{after:.2f}"
        rows.append([name, f"{sum(native):.2f}", *cells, *split])
    print("Median wall seconds of the whole command, and the parts of whymiss's.\n")
    print_table(["program", *prefixes, "start-up", "program itself", "finishing"], rows)


if __name__ == "__main__":
    main()
