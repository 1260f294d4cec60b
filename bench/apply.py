"""Times examples/lookup.c as it is, as its fixed build, and under the suggested plan."""

import argparse
import statistics
import subprocess
import sys

from measure import PROFILE, TWO_LEVEL, WHYMISS, measure, measure_whymiss, print_table
from workloads import ROOT, SCRATCH

PLAN = str(SCRATCH / "lookup.plan.toml")


def built(name: str, *flags: str) -> str:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    source = ROOT / "examples" / "lookup.c"
    subprocess.run(["cc", "-O2", "-g", *flags, source, "-o", SCRATCH / name], check=True)
    return str(SCRATCH / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15, help="of each, in turn")
    options = parser.parse_args()
    plain, fixed = built("lookup"), built("lookup-fixed", "-DFIXED")
    measure_whymiss([plain], TWO_LEVEL)
    measure([*WHYMISS, "report", str(PROFILE), "--force", "--plan", PLAN])
    commands = {
        "unmodified": [plain],
        "fixed build": [fixed],
        "unmodified, under the plan": [*WHYMISS, "apply", PLAN, "--", plain],
    }
    rounds = [list(map(measure, commands.values())) for _ in range(options.runs)]
    if len({run.output for runs in rounds for run in runs}) > 1:
        sys.exit("The outputs differ.")
    walls = [statistics.median(run.wall for run in runs) for runs in zip(*rounds, strict=True)]
    gains = [walls[0] / wall - 1 for wall in walls]
    rows = [
        [name, f"{wall:.3f}", f"{gain + 1:.2f}x", f"{gain / gains[1]:.0%}" if gains[1] > 0 else "-"]
        for name, wall, gain in zip(commands, walls, gains, strict=True)
    ]
    print("Median wall seconds of the whole command, with whymiss's start-up and its report.\n")
    print_table(["lookup.c", "seconds", "speed-up", "share of the fixed build's gain"], rows)


if __name__ == "__main__":
    main()
