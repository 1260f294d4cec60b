"""Compares --fast with native runs for time, and with exact runs for the top variables' shares.

Exact runs take minutes each, so their results are kept until --afresh.
"""

import argparse
import hashlib
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import PROFILE, WHYMISS, Measurement, measure, on_threads, print_table
from workloads import SCRATCH, compiled, text

import whymiss

TOP = 5
THREADS = 2
Program = Callable[[Callable[[int], int]], list[str]]  # is given what scales its length

PROGRAMS: dict[str, Program] = {
    "stream": lambda n: compiled("stream", 4_000_000, n(1100)),
    "gradients": lambda n: compiled("gradients", 300_000, n(650)),
    "graph": lambda n: compiled("graph", 500_000, n(150)),
    "sort": lambda n: compiled("sort", 2_000_000, n(50)),
    "hash": lambda n: compiled("hash", 2_000_000, n(90)),
    "matmul": lambda n: compiled("matmul", 600, n(60)),
    "phases": lambda n: compiled("phases", 1 << 23, n(24)),
    "xz": lambda n: ["xz", "-6", "--threads=1", "--stdout", text(n(250_000))],
    "stencil-omp": lambda n: compiled("stencil", 150, n(1500), "-fopenmp"),
    "sparse-omp": lambda n: compiled("sparse", 200_000, n(2800), "-fopenmp"),
}


def profile(command: list[str], *options: str) -> tuple[Measurement, dict[str, Any]]:
    """With the shares of memory time, by variable."""
    shutil.rmtree(PROFILE, ignore_errors=True)
    measurement = measure([*WHYMISS, "run", *options, "-o", str(PROFILE), "--", *command])
    return measurement, column("SELECT object, sum(share) FROM by_object GROUP BY 1")


def column(sql: str) -> dict[str, Any]:
    rows = whymiss.open(PROFILE).query(sql)
    return {str(key): value for key, value in (row.values() for row in rows)}


def exact(command: list[str], options: list[str], afresh: bool) -> tuple[float, dict[str, float]]:
    digest = hashlib.sha256(json.dumps([command, options]).encode())
    digest.update(Path(shutil.which(command[0]) or command[0]).read_bytes())
    kept = SCRATCH / f"exact-{digest.hexdigest()[:16]}.json"
    if afresh or not kept.exists():
        measurement, shares = profile(command, *options)
        kept.write_text(json.dumps([measurement.wall, shares]))
    seconds, shares = json.loads(kept.read_text())
    return seconds, shares


def compare(name: str, settings: argparse.Namespace) -> list[str]:
    command = PROGRAMS[name](lambda rounds: max(round(rounds * settings.scale), 1))
    options = ["--machine", settings.machine]
    if name.endswith("-omp"):
        options += "--threads", str(settings.threads)
    native = measure(on_threads(settings.threads, command))
    fast, shares = profile(command, "--fast", *options)
    if fast.output != native.output:
        sys.exit(f"{name} printed something else under whymiss.")
    bars = column("SELECT object, sum(share_error) FROM error_bars GROUP BY 1")
    [bursts] = column("SELECT 1, count(*) FROM bursts").values()
    times = [f"{native.wall:.1f}", f"{fast.wall:.1f}", f"{fast.wall / native.wall:.2f}x"]
    if settings.no_exact:
        return [name, *times, str(bursts)]
    seconds, truth = exact(command, options, settings.afresh)
    top = sorted(truth, key=truth.__getitem__, reverse=True)[:TOP]
    errors = {each: abs(shares.get(each, 0) - truth[each]) for each in top}
    worst = max(top, key=errors.__getitem__)
    # Reports round a bar up to 0.1 points.
    covered = sum(errors[each] <= max(bars.get(each, 0), 0.001) for each in top)
    accuracy = [f"{100 * each:.2f}" for each in (errors[worst], bars.get(worst, 0))]
    return [name, *times, str(bursts), f"{seconds:.1f}", *accuracy, f"{covered} of {len(top)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--machine", default="host")
    parser.add_argument("--threads", type=int, default=THREADS, help="for the OpenMP programs")
    parser.add_argument("--scale", type=float, default=1, help="of each program's length")
    parser.add_argument("--afresh", action="store_true", help="make the exact runs again")
    parser.add_argument("--no-exact", action="store_true", help="only compare with native time")
    settings = parser.parse_args()
    header = ["program", "native, s", "--fast, s", "ratio", "bursts"]
    header += ["exact, s", "worst error", "its bar", "covered"] * (not settings.no_exact)
    print_table(header, [compare(name, settings) for name in settings.programs])
    print(f"\nErrors are in points, of the exact run's top {TOP} variables' shares of memory time.")


if __name__ == "__main__":
    main()
