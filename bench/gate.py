"""Holds `whymiss diff --fail-over 2` to its word, on the example programs at their full size.

It must pass on an unchanged program and on a rebuild with shifted lines, and it must fail from
each program's fixed build to its slow one and name the variable.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import TWO_SOCKET, WHYMISS, print_table
from workloads import ROOT, SCRATCH

CULPRITS = {
    "channels.c": {"channel"},
    "columns.c": {"grid"},
    "lookup.c": {"table"},
    "particles.cpp": {"world.particles"},
    "counters.c": {"tallies"},
    "first_touch.c": {"a", "b", "c"},
}
REGRESSED = 3
FOLDER = SCRATCH / "gate"
MACHINE = FOLDER / "machine.toml"


def build(name: str, variant: str) -> Path:
    text = (ROOT / "examples" / name).read_text()
    (folder := FOLDER / f"{name}-{variant}").mkdir()
    (folder / name).write_text("\n" * 7 + text if variant == "shifted" else text)
    compiler = "g++" if name.endswith(".cpp") else "cc"
    flags = ["-O2", "-g", "-fopenmp", *["-DFIXED"] * (variant == "fixed")]
    subprocess.run([compiler, *flags, name, "-o", "program"], cwd=folder, check=True)
    return folder / "program"


def profile(program: Path, number: int = 0) -> Path:
    path = program.with_name(f"{number}.whymiss")
    command = [*WHYMISS, "run", "--machine", MACHINE, "--threads", "8", "-o", path, "--", program]
    subprocess.run(command, check=True, capture_output=True)
    return path


def gate(before: Path, after: Path) -> tuple[int, float, set[str]]:
    """The exit status, the growth in percent, and the variables that were named."""
    command = [*WHYMISS, "diff", before, after, "--fail-over", "2", "--format", "json"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in (0, REGRESSED):
        sys.exit(result.stderr)
    [machine] = json.loads(result.stdout)["machines"]
    named = re.search(r"most in (.*)\.$", result.stderr)
    return (
        result.returncode,
        machine["total"]["percent"],
        set(named[1].split(", ") if named else ()),
    )


def check(name: str, repeats: int, pool: ThreadPoolExecutor) -> tuple[list[str], bool]:
    slow, shifted, fixed = (build(name, variant) for variant in ("slow", "shifted", "fixed"))
    baseline, cured = pool.map(profile, (slow, fixed))
    status, growth, named = gate(cured, baseline)
    holds = status == REGRESSED and CULPRITS[name] <= named
    row = [name, f"{growth:+,.0f}%, {'fails' if status else 'passes'}", ", ".join(sorted(named))]
    greatest = 0.0
    for program in slow, shifted:
        profiles = list(pool.map(profile, [program] * repeats, range(1, repeats + 1)))
        results = list(pool.map(gate, [baseline] * repeats, profiles))
        passes = sum(status == 0 for status, _, _ in results)
        holds &= passes == repeats
        greatest = max([greatest, *(abs(growth) for _, growth, _ in results)])
        row.append(f"{passes} of {repeats}" if repeats else "-")
    return [*row, f"{greatest:.4f}%" if repeats else "-"], holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument(
        "--repeat",
        nargs="*",
        choices=[*CULPRITS, "all"],
        default=["counters.c"],
        help="the programs to run again and again; each adds about two minutes",
    )
    options = parser.parse_args()
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    # The cure of lookup.c is to ask for huge pages.
    MACHINE.write_text('huge_pages = "madvise"\n' + Path(TWO_SOCKET).read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = [
            check(name, options.repeats if {name, "all"} & {*options.repeat} else 0, pool)
            for name in CULPRITS
        ]
    header = ["program", "fixed to slow", "names", "unchanged passes", "shifted passes", "noise"]
    print_table(header, [row for row, _ in results])
    sys.exit(not all(holds for _, holds in results))


if __name__ == "__main__":
    main()
