"""Looks for hangs: runs a mix of blocking calls, locks and short-lived threads many times."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time

from measure import TWO_SOCKET, WHYMISS
from workloads import ROOT, SCRATCH

SOURCE = ROOT / "tests" / "parallel" / "programs" / "stress.c"
PROGRAM = SCRATCH / "stress"
PROFILE = SCRATCH / "stress.whymiss"


def failure(seed: int, patience: float) -> str | None:
    """Odd seeds are confined to one of the host's cores."""
    shutil.rmtree(PROFILE, ignore_errors=True)
    confined = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if seed % 2 else []
    options = ["--machine", TWO_SOCKET, "-o", str(PROFILE)]
    command = [*confined, *WHYMISS, "run", *options, "--", str(PROGRAM), str(seed)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            _, complaint = process.communicate(timeout=patience)
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as reason:
            os.killpg(process.pid, signal.SIGKILL)
            if isinstance(reason, KeyboardInterrupt):
                raise
            return f"still running after {patience:g} s"
    return f"status {process.returncode}\n{complaint}" if process.returncode else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--patience", type=float, default=60, help="seconds that make a hang")
    options = parser.parse_args()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-O2", "-g", "-pthread", SOURCE, "-o", PROGRAM], check=True)

    failures, longest = 0, 0.0
    for seed in range(options.first_seed, options.first_seed + options.runs):
        start = time.perf_counter()
        if reason := failure(seed, options.patience):
            print(f"Seed {seed}: {reason}", file=sys.stderr)
            failures += 1
        longest = max(longest, time.perf_counter() - start)
    print(f"{failures} of {options.runs} runs failed. The longest took {longest:.1f} s.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
