"""Measures what probes cost: one on all accesses, and one on a rarely used variable."""

import argparse
import shutil
import sys

from limits import accesses_in_profile
from measure import PROFILE, TWO_LEVEL, WHYMISS, Measurement, measure, median, print_table
from workloads import PROGRAMS, compiled

LEAST_RATE = 50e6  # events a second, over the whole command
MOST_OVERHEAD = 0.1
WORKLOADS = {
    "stream": ("stream", 4_000_000, 12),
    "sparse": ("sparse", 200_000, 26),
    "sort": ("sort", 1_000_000, 6),
}


def run(command: list[str], machine: str, probe: str | None, *options: str) -> Measurement:
    shutil.rmtree(PROFILE, ignore_errors=True)
    probing = ["--probe", str(PROGRAMS / probe)] if probe else []
    output = options or ("-o", str(PROFILE))
    return measure([*WHYMISS, "run", "--machine", machine, *probing, *output, "--", *command])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machine", default=TWO_LEVEL)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    machine, rows, broken = arguments.machine, [], []
    for name, recipe in WORKLOADS.items():
        command = compiled(*recipe)
        pairs = [
            (run(command, machine, None), run(command, machine, "rare.py"))
            for _ in range(arguments.runs)
        ]
        plain, rare = (median(runs).wall for runs in zip(*pairs, strict=True))
        modelled = run(command, machine, "strides.py").wall
        events = accesses_in_profile()
        alone = run(command, machine, "strides.py", "--probes-only").wall
        rates = (f"{events / seconds / 1e6:.0f}" for seconds in (alone, modelled))
        rows.append(
            [name, f"{events / 1e6:.0f}", f"{plain:.2f}", f"{rare / plain - 1:+.1%}", *rates]
        )
        if events / alone < LEAST_RATE:
            broken.append(
                f"{name}: a probe on all accesses gets under {LEAST_RATE / 1e6:g} M a second"
            )
        if rare / plain - 1 >= MOST_OVERHEAD:
            broken.append(f"{name}: a probe on a rare variable adds {MOST_OVERHEAD:.0%} or more")
    header = ["program", "M accesses", "no probe, s", "rare variable"]
    print_table([*header, "all, M/s", "all with a profile, M/s"], rows)
    sys.exit("\n".join(broken) or None)


if __name__ == "__main__":
    main()
