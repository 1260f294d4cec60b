"""What the policies of `whymiss balance` gain in simulation, and what it costs to run one."""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence

from measure import WHYMISS, print_table
from placements import CASES, UNSEEN, Case, Recorded
from workloads import SCRATCH, compiled

from whymiss.placement.census import family

POLICIES = "default", "pages", "baseline"
WARM_UP, MEASURED = 3, 10  # seconds


def gains(cases: Sequence[Case], title: str) -> None:
    program, rows, columns = compiled("placements", 0, 0, "-pthread")[0], [], []
    for case in cases:
        recorded = Recorded(case, program, SCRATCH)
        columns.append(ups := [recorded.best_fixed(), *map(recorded.balanced, POLICIES)])
        reached = f"{(ups[1] - 1) / (ups[0] - 1):.0%}" if ups[0] > 1.01 else "-"
        rows.append([case.name, *(f"{each:.2f}" for each in ups), reached])
    means = map(statistics.geometric_mean, zip(*columns, strict=True))
    rows.append(["geometric mean", *(f"{each:.2f}" for each in means), ""])
    print(f"{title}\n")
    print_table(["workload", "best fixed", *POLICIES, "default's share of the best gain"], rows)


def own_seconds(balancer: int, program: int) -> float:
    """Of whymiss and its helper processes."""
    return sum(thread.seconds for thread in family([balancer]) if thread.process != program)


def cost(source: str) -> list[str]:
    command = [*WHYMISS, "balance", "--source", source, "--"]
    command += [*compiled("misplaced", 512, 10 * MEASURED, "-pthread"), "good"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as balancer:
        if not (line := balancer.stdout.readline()):
            sys.exit(balancer.stderr.read())
        time.sleep(WARM_UP)
        began, before = time.monotonic(), own_seconds(balancer.pid, pid := int(line.split()[0]))
        time.sleep(MEASURED)
        share = (own_seconds(balancer.pid, pid) - before) / (time.monotonic() - began)
        os.kill(pid, signal.SIGUSR1)
        used = balancer.communicate()[1].rpartition("Sample source: ")[2].strip(".\n")
    return [source, used, f"{before:.2f}", f"{share:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["gains", "cost"])
    only = parser.parse_args().only
    if only != "cost":
        gains(CASES, "Simulated speed-ups, with the cost of the moves.")
        gains(UNSEEN, "\nThe same for workloads that nothing was tuned on.")
    if only != "gains":
        print("\nwhymiss's own CPU time, while it balances two threads that use 512 MiB.\n")
        header = ["--source", "samples from", "seconds to start", "share of a core afterwards"]
        print_table(header, [cost(source) for source in ("auto", "timer", "bursts")])


if __name__ == "__main__":
    main()
