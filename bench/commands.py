"""Times each command and API call on a small input, a usual one, and one ten times that.

The profiled program is made up. Its functions, variables, lines, allocations and accesses all grow
with the size, so anything that takes over ten times as long on the last grows too fast.
"""

import argparse
import contextlib
import shutil
import subprocess
import time
from collections.abc import Callable

import importing
from measure import TWO_LEVEL, WHYMISS, measure, print_table
from workloads import SCRATCH

import whymiss

SIZES = {"small": 10, "usual": 200, "ten times": 2000}  # functions
SAMPLES = 2500  # in the perf.data, for each function
WHAT_IF, SQL = "pad-rows grid0 row=1024", "FROM by_line"
KERNEL = """
double *grid{n}, sums{n}[128];
__attribute__((noinline)) void kernel{n}(void) {{
    grid{n} = calloc(128 * 128, sizeof(double));
    for (int round = 0; round < 4; round++)
        for (int column = 0; column < 128; column++)
            for (int row = 0; row < 128; row++)
                sums{n}[column] += grid{n}[row * 128 + column]++;
}}"""

MACHINE, FORCE = ("--machine", TWO_LEVEL), "--force"
COMMANDS = {
    "start-up (run true)": ("run", "-o", "true.whymiss", FORCE, "--", "true"),
    "run": ("run", *MACHINE, "-o", "run.whymiss", FORCE, "--", "./kernels"),
    "sample": ("sample", "-o", "sample.whymiss", FORCE, "--", "./kernels"),
    "record": ("record", "-o", "run.trace", FORCE, "--", "./kernels"),
    "replay": ("replay", "run.trace", *MACHINE, "-o", "replay.whymiss", FORCE),
    "replay --what-if": ("replay", "run.trace", *MACHINE, "--what-if", WHAT_IF),
    "sweep, 4 sizes": ("sweep", "run.trace", *MACHINE, "--vary", "l2.size=1M..8M"),
    "import": ("import", str(importing.RECORDING), "-o", "import.whymiss", FORCE),
    "report": ("report", "run.whymiss"),
    "report --by line": ("report", "run.whymiss", "--by", "line"),
    "report --html": ("report", "run.whymiss", "--html", "run.html", FORCE),
    "export": ("export", "run.whymiss", "-o", "callgrind.out", FORCE),
    "query": ("query", "run.whymiss", SQL, "--format", "json"),
    "diff": ("diff", "run.whymiss", "replay.whymiss"),
}
CALLS: dict[str, Callable[[], object]] = {
    "whymiss.run": lambda: whymiss.run("./kernels", machine=TWO_LEVEL),
    "whymiss.record": lambda: whymiss.record("./kernels"),
    "whymiss.replay": lambda: whymiss.replay("run.trace", machine=TWO_LEVEL),
    "whymiss.import_samples": lambda: whymiss.import_samples(importing.RECORDING),
    "Profile.query": lambda: whymiss.open("run.whymiss").query(SQL),
    "Profile.numpy": lambda: whymiss.open("run.whymiss").numpy("FROM costs"),
    "whymiss.diff": lambda: whymiss.diff("run.whymiss", "replay.whymiss"),
}


def build_program(functions: int) -> None:
    kernels = "".join(KERNEL.format(n=n) for n in range(functions))
    calls = "".join(f"    kernel{n}();\n" for n in range(functions))
    with open("kernels.c", "w") as source:
        source.write(f"#include <stdlib.h>{kernels}\nint main(void) {{\n{calls}}}\n")
    subprocess.run(["cc", "-O1", "-g", "kernels.c", "-o", "kernels"], check=True)


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_all(functions: int) -> list[float]:
    directory = SCRATCH / "commands"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    importing.write_recording(functions * SAMPLES)
    with contextlib.chdir(directory):
        build_program(functions)
        commands = [measure([*WHYMISS, *words]).wall for words in COMMANDS.values()]
        return commands + [seconds_of(call) for call in CALLS.values()]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    time_all(1)  # so that no call pays for the imports
    columns = [time_all(functions) for functions in SIZES.values()]
    importing.RECORDING.unlink()
    print_table(
        ["seconds", *SIZES, "growth"],
        [
            [name, *(f"{each:.2f}" for each in times), f"{times[-1] / times[-2]:.1f}x"]
            for name, *times in zip([*COMMANDS, *CALLS], *columns, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
