"""Times whole commands side by side: native, under Cachegrind and under whymiss."""

import argparse
import json
import math
import os
import shutil
import sys
from collections.abc import Callable
from statistics import geometric_mean

from measure import (
    TWO_LEVEL,
    Measurement,
    measure,
    measure_whymiss,
    median,
    on_threads,
    print_table,
)
from workloads import HELD_OUT, ROOT, SCRATCH, THREADED, WORKLOADS

CACHEGRIND = [
    *("valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null"),
    *("--D1=32768,8,64", "--LL=8388608,16,64"),  # as in two-level.toml
]
TOOLS: dict[str, Callable[[list[str]], Measurement]] = {
    "native": measure,
    "cachegrind": lambda command: measure([*CACHEGRIND, *command]),
    "two-level": lambda command: measure_whymiss(command, TWO_LEVEL),
    "host": lambda command: measure_whymiss(command, "host"),
}
BASELINES = "native", "cachegrind"
THREADS = 16
MANY_CORES = {"like Cachegrind's": str(ROOT / "bench" / "sixteen-cores.toml"), "zen4": "zen4"}

Results = dict[str, dict[str, Measurement]]  # by program, then by tool


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="The tools two-level and host are whymiss on those machines."
    )
    programs = [*WORKLOADS, *HELD_OUT, *THREADED]
    parser.add_argument("--programs", nargs="+", choices=programs, default=programs)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--runs", type=int, default=1, help="report the median of this many")
    parser.add_argument(
        "--reuse", action="store_true", help="take native and Cachegrind figures from earlier runs"
    )
    parser.add_argument(
        "--warm", action="store_true", help="let whymiss use translations kept from earlier runs"
    )
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if "cachegrind" in options.tools and not shutil.which("valgrind"):
        parser.error("install valgrind, or leave cachegrind out of --tools")
    return options


def time_tool(tool: str, program: str, command: list[str], runs: int, reuse: bool) -> Measurement:
    """Saves the figures, for a later call to reuse."""
    saved = SCRATCH / "saved" / f"{program}.{tool}.json"
    earlier = json.loads(saved.read_text()) if saved.exists() else {}
    if reuse and tool in BASELINES and earlier.get("command") == command:
        return Measurement(*earlier["result"])
    result = median(TOOLS[tool](command) for _ in range(runs))
    print(f"{program}, {tool}: {result.wall:.2f} s", file=sys.stderr)
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_text(json.dumps({"command": command, "result": result}))
    return result


def time_program(program: str, options: argparse.Namespace) -> dict[str, Measurement]:
    command = (WORKLOADS | HELD_OUT)[program]()
    results = {
        tool: time_tool(tool, program, command, options.runs, options.reuse)
        for tool in options.tools
    }
    if len({result.output for result in results.values()}) > 1:
        sys.exit(f"The output of {program} differs between {', '.join(results)}.")
    return results


def print_results(results: Results, tools: list[str]) -> None:
    contenders = [tool for tool in tools if tool not in BASELINES and "cachegrind" in tools]

    def row(label: str, programs: list[str]) -> list[str]:
        def mean(tool: str, figure: str) -> float:
            return geometric_mean(getattr(results[name][tool], figure) for name in programs)

        costs = [
            f"{mean(tool, 'wall'):.2f} / {mean(tool, 'cpu'):.2f} / {mean(tool, 'mebibytes'):.0f}"
            for tool in tools
        ]
        gains = [f"{mean('cachegrind', 'wall') / mean(tool, 'wall'):.2f}x" for tool in contenders]
        return [label, *costs, *gains]

    print("Wall seconds / CPU seconds / peak MiB. Speed-ups are in wall time, over Cachegrind.\n")
    print_table(
        [
            "program",
            *(tool if tool in BASELINES else f"whymiss, {tool}" for tool in tools),
            *(f"speed-up, {tool}" for tool in contenders),
        ],
        [*(row(name, [name]) for name in results), row("geometric mean", list(results))],
    )


def time_threads(program: str, options: argparse.Namespace) -> list[list[str]]:
    """A row for each machine."""
    command, outputs, rows = THREADED[program](), set(), []

    def seconds(label: str, tool: Callable[..., Measurement], *arguments: object) -> float:
        result = median(tool(*arguments) for _ in range(options.runs))
        print(f"{program}, {label}: {result.wall:.2f} s", file=sys.stderr)
        outputs.add(result.output)
        return result.wall

    native, cachegrind = seconds("native", measure, on_threads(THREADS, command)), math.nan
    if "cachegrind" in options.tools:
        cachegrind = seconds("cachegrind", measure, on_threads(THREADS, [*CACHEGRIND, *command]))
    for name, machine in MANY_CORES.items():
        one, many = (
            seconds(f"{name}, --threads {count}", measure_whymiss, command, machine, count)
            for count in (1, THREADS)
        )
        times = [f"{each:.2f}" for each in (native, cachegrind, one, many)]
        rows.append([program, name, *times, f"{many / one:.2f}x", f"{cachegrind / many:.2f}x"])
    if len(outputs) > 1:
        sys.exit(f"The output of {program} differs between runs.")
    return rows


def main() -> None:
    options = parse_options()
    if not options.warm:
        os.environ["WHYMISS_CACHE"] = "off"
    for title, group in ("Tuned on", WORKLOADS), ("Held out", HELD_OUT):
        if programs := [name for name in options.programs if name in group]:
            results = {name: time_program(name, options) for name in programs}
            print(f"\n{title}. ", end="")
            print_results(results, options.tools)
    if programs := [name for name in options.programs if name in THREADED]:
        rows = [row for name in programs for row in time_threads(name, options)]
        print(f"\nWall seconds, on {THREADS} threads unless stated.\n")
        tools = "native", "cachegrind", "whymiss, 1 thread", "whymiss"
        print_table(["program", "machine", *tools, "cost of threads", "speed-up"], rows)


if __name__ == "__main__":
    main()
