"""Times run, sample and report on a C++ program with much debug info, and with a tenth of it.

The program does the same work at both sizes, so what differs is the cost of its debug info.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from measure import PROFILE, TWO_LEVEL, WHYMISS, Measurement, measure, print_table
from workloads import PROGRAMS, SCRATCH

from whymiss.symbols.elf import load_elf

COMPILE = ["c++", "-std=c++17", "-O2", "-g"]
ENTRIES = "20000"


def debug_megabytes(path: Path) -> float:
    sections = load_elf(path).sections.items()
    return sum(section.size for name, section in sections if name.startswith(".debug_")) / 1e6


def is_current(product: Path) -> bool:
    sources = PROGRAMS.glob("ledger*.cpp")
    return product.exists() and all(s.stat().st_mtime < product.stat().st_mtime for s in sources)


def large_program(units: int) -> Path:
    """One unit is compiled, and its copies are renamed in place: symbols and debug info alike."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    unit, program = SCRATCH / "ledger.o", SCRATCH / f"ledgers-{units}"
    if not is_current(unit):
        subprocess.run([*COMPILE, "-c", PROGRAMS / "ledger.cpp", "-o", unit], check=True)
    if not is_current(program):
        with tempfile.TemporaryDirectory(dir=SCRATCH) as directory:
            copies = [Path(directory, f"{number}.o") for number in range(units)]
            for number, copy in enumerate(copies):
                copy.write_bytes(unit.read_bytes().replace(b"unit00000", b"unit%05d" % number))
            link = [*COMPILE, PROGRAMS / "ledgers.cpp", *copies, "-o", program]
            subprocess.run(link, check=True)
    return program


def profiled(*words: str) -> Measurement:
    shutil.rmtree(PROFILE, ignore_errors=True)
    return measure([*WHYMISS, words[0], "-o", str(PROFILE), *words[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100, help="each has over 1 MB of debug info")
    units = parser.parse_args().units
    rows = []
    for program in map(large_program, (max(units // 10, 1), units)):
        command = [str(program), ENTRIES]
        runs = [
            measure(command),
            profiled("sample", "--", *command),
            profiled("run", "--machine", TWO_LEVEL, "--", *command),
            measure([*WHYMISS, "report", str(PROFILE), "--by", "line"]),
        ]
        cells = [f"{run.wall:.2f} / {run.mebibytes:.0f}" for run in runs]
        rows.append([f"{debug_megabytes(program):.0f} MB", *cells])
    print_table(["debug info", "native", "sample", "run", "report"], rows)
    print("\nEach cell is wall seconds / peak MiB.")


if __name__ == "__main__":
    main()
