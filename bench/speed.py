"""Times whole commands side by side: native, under Cachegrind and under whymiss."""

import argparse
import json
import shutil
import sys
from collections.abc import Callable
from statistics import geometric_mean

from measure import TWO_LEVEL, Measurement, measure, measure_whymiss, median, print_table
from workloads import SCRATCH, WORKLOADS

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

Results = dict[str, dict[str, Measurement]]  # by program, then by tool


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="The tools two-level and host are whymiss on those machines."
    )
    parser.add_argument("--programs", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--runs", type=int, default=1, help="report the median of this many")
    parser.add_argument(
        "--reuse", action="store_true", help="take native and Cachegrind figures from earlier runs"
    )
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if "cachegrind" in options.tools and not shutil.which("valgrind"):
        parser.error("install valgrind, or leave cachegrind out of --tools")
    return options


def time_program(program: str, options: argparse.Namespace) -> dict[str, Measurement]:
    command = WORKLOADS[program]()
    results = {}
    for tool in options.tools:
        saved = SCRATCH / "saved" / f"{program}.{tool}.json"
        earlier = json.loads(saved.read_text()) if saved.exists() else {}
        if options.reuse and tool in BASELINES and earlier.get("command") == command:
            results[tool] = Measurement(*earlier["result"])
            continue
        results[tool] = median(TOOLS[tool](command) for _ in range(options.runs))
        print(f"{program}, {tool}: {results[tool].wall:.2f} s", file=sys.stderr)
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps({"command": command, "result": results[tool]}))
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


if __name__ == "__main__":
    options = parse_options()
    results = {program: time_program(program, options) for program in options.programs}
    print_results(results, options.tools)
