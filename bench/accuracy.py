"""Holds the gains that whymiss predicts against those of real fixes, timed on this host.

Each file in the folders of accuracy/ is a program that -DFIXED cures. Its opening comment names the
`kind:` of finding and its `object:`, and may add any number of `what-if:` lines.
"""

import argparse
import hashlib
import json
import math
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from measure import WHYMISS, print_table
from workloads import ROOT, SCRATCH

PAIRS = ROOT / "bench" / "accuracy"
HALVES = "tuning", "held-out"
SETS = *HALVES, "development"  # the last was used for tuning too, and is tried only on request
COMPILERS = {".c": "cc", ".cpp": "c++", ".f90": "gfortran"}
CONFIDENCE = 0.95
SMALL_GAIN, LARGE_PROMISE, WIDEST = 1.05, 1.2, 2.0


class Range(NamedTuple):
    low: float
    high: float

    def overlaps(self, other: "Range") -> bool:
        return self.low <= other.high and other.low <= self.high

    def __str__(self) -> str:
        return f"{self.low:.2f}-{self.high:.2f}"


NO_FINDING = Range(1, SMALL_GAIN)


class Pair(NamedTuple):
    source: Path
    kind: str
    object: str
    changes: list[str]

    @property
    def key(self) -> str:
        """Saved timings are those of one text of the program."""
        return f"{self.source.name} {hashlib.sha256(self.source.read_bytes()).hexdigest()[:12]}"


Timings = dict[str, list[tuple[float, float]]]  # by key: seconds before and after, in each round


class Result(NamedTuple):
    pair: Pair
    speed_up: float
    interval: Range
    finding: Range | None
    what_if: Range | None


def read_pair(source: Path) -> Pair:
    def stated(key: str) -> list[str]:
        return re.findall(rf"^\W*{key}: *(.*\S)", source.read_text(), re.MULTILINE)

    if not stated("kind") or not stated("object"):
        sys.exit(f"{source} needs a `kind:` and an `object:` line in its opening comment.")
    return Pair(source, stated("kind")[0], stated("object")[0], stated("what-if"))


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}\n{' '.join(map(str, command))} ended with {done.returncode}")
    return done.stdout


def fresh(name: str) -> Path:
    path = SCRATCH / "accuracy" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path


def build(source: Path, *flags: str) -> Path:
    program = fresh("".join([source.stem, *flags]))
    compiler = COMPILERS[source.suffix], *(["-cpp"] if source.suffix == ".f90" else [])
    output_of(*compiler, "-O2", "-g", "-fopenmp", *flags, source, "-o", program, "-lm")
    return program


def wall_time(program: Path) -> float:
    """Of a second run: a hypervisor may take back idle memory, and the first pays to get it."""
    output_of(program)
    start = time.perf_counter()
    # Left to itself, Linux may keep the threads of a short run on one core.
    output_of("env", "OMP_PROC_BIND=true", program)
    return time.perf_counter() - start


def median_interval(values: list[float]) -> Range:
    """The sign test's: it assumes nothing of the distribution, which noise makes lopsided."""
    count, cut = len(values), 0
    while 2 * sum(math.comb(count, n) for n in range(cut + 2)) <= (1 - CONFIDENCE) * 2**count:
        cut += 1
    return Range(sorted(values)[cut], sorted(values)[-1 - cut])


def gain_in(profile: Path, view: str, **wanted: str) -> Range | None:
    query = f"FROM {view} ORDER BY gain_high DESC"
    rows = json.loads(output_of(*WHYMISS, "query", profile, query, "--format", "json"))
    row = next((row for row in rows if wanted.items() <= row.items()), None)
    return Range(row["gain_low"], row["gain_high"]) if row else None


def finding_for(pair: Pair, program: Path, machine: str) -> Range | None:
    profile = fresh(f"{program.name}.whymiss")
    output_of(*WHYMISS, "run", "--machine", machine, "-o", profile, "--", program)
    return gain_in(profile, "findings", kind=pair.kind, object=pair.object)


def what_if_for(pair: Pair, program: Path, machine: str) -> Range | None:
    if not pair.changes:
        return None
    trace, profile = fresh("latest.trace"), fresh(f"{program.name}-what-if.whymiss")
    output_of(*WHYMISS, "record", "-o", trace, "--", program)
    changes = [word for change in pair.changes for word in ("--what-if", change)]
    output_of(*WHYMISS, "replay", trace, "--machine", machine, *changes, "-o", profile)
    return gain_in(profile, "what_ifs")


def time_pairs(pairs: list[Pair], runs: int) -> Timings:
    """Each round times every pair, so a spell of noise spoils one run of each, not one pair."""
    builds = [(build(pair.source), build(pair.source, "-DFIXED")) for pair in pairs]
    for pair, (before, after) in zip(pairs, builds, strict=True):
        if output_of(before) != output_of(after):
            sys.exit(f"The fix of {pair.source} changes what it prints.")
    rounds = [[(wall_time(old), wall_time(new)) for old, new in builds] for _ in range(runs)]
    return {pair.key: times for pair, *times in zip(pairs, *rounds, strict=True)}


def timings_of(pairs: list[Pair], runs: int, saved: Path | None) -> Timings:
    """Times only the pairs that the file lacks, and adds them to it."""
    timings: Timings = json.loads(saved.read_text()) if saved and saved.exists() else {}
    if untimed := [pair for pair in pairs if pair.key not in timings]:
        if saved:  # a path that cannot be written must not cost the timings
            saved.write_text(json.dumps(timings))
        timings |= time_pairs(untimed, runs)
        if saved:
            saved.write_text(json.dumps(timings))
    return timings


def try_pair(pair: Pair, timings: Timings, machine: str) -> Result:
    program, ratios = build(pair.source), [old / new for old, new in timings[pair.key]]
    predicted = finding_for(pair, program, machine), what_if_for(pair, program, machine)
    result = Result(pair, statistics.median(ratios), median_interval(ratios), *predicted)
    print(*row(result), file=sys.stderr)
    return result


def row(result: Result) -> list[str]:
    pair, speed_up, interval, finding, what_if = result

    def verdict(predicted: Range) -> str:
        return "yes" if predicted.overlaps(interval) else "MISS"

    return [
        *(pair.source.name, pair.kind, f"{speed_up:.2f}", str(interval)),
        *(str(finding or "none"), verdict(finding or NO_FINDING)),
        *((str(what_if), verdict(what_if)) if what_if else ("-", "-")),
    ]


def score(label: str, predictions: list[tuple[Result, Range]]) -> str:
    hits = sum(predicted.overlaps(result.interval) for result, predicted in predictions)
    wide = sum(high > WIDEST * low for _, (low, high) in predictions)
    false = sum(
        result.speed_up < SMALL_GAIN and predicted.high > LARGE_PROMISE
        for result, predicted in predictions
    )
    return (
        f"- {label}: {hits} of {len(predictions)} overlap; {wide} wider than {WIDEST:g}x; {false} "
        f"promise over {LARGE_PROMISE - 1:.0%} for a gain under {SMALL_GAIN - 1:.0%}."
    )


def print_scores(results: list[Result]) -> None:
    print(score("Findings", [(each, each.finding or NO_FINDING) for each in results]))
    print(score("What-ifs", [(each, each.what_if) for each in results if each.what_if]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="pairs or sets; by default the two halves")
    parser.add_argument("--machine", help="a calibrated machine file; by default one is made")
    parser.add_argument("--runs", type=int, default=11, help="native runs of each build")
    parser.add_argument("--timings", type=Path, help="a file to keep native timings in and reuse")
    parser.add_argument("--only-time", action="store_true", help="stop before predicting")
    options = parser.parse_args()
    if options.only_time and not options.timings:
        parser.error("--only-time needs --timings, to keep them in")
    if options.runs < 6:
        parser.error(f"a {CONFIDENCE:.0%} interval needs at least 6 runs")
    sources = [path for path in sorted(PAIRS.glob("*/*")) if path.suffix in COMPILERS]
    if unknown := set(options.names) - {*SETS, *(path.stem for path in sources)}:
        parser.error(f"there is no pair or set called {', '.join(sorted(unknown))}")
    names = set(options.names or HALVES)
    pairs = [read_pair(path) for path in sources if {path.stem, path.parent.name} & names]
    if not (machine := options.machine):
        machine = str(fresh("host.toml"))
        output_of(*WHYMISS, "machine", "calibrate", "-o", machine)
        print(f"The host's speeds are in {machine}.", file=sys.stderr)
    timings = timings_of(pairs, options.runs, options.timings)
    print("All pairs are timed; the rest needs no quiet computer.", file=sys.stderr)
    if options.only_time:
        return

    results = [try_pair(pair, timings, machine) for pair in pairs]
    header = ["pair", "kind", "measured", "interval", "finding", "overlaps", "what-if", "overlaps"]
    for name in SETS:
        if own := [result for result in results if result.pair.source.parent.name == name]:
            print(f"\n### {name.capitalize()} pairs\n")
            print_table(header, list(map(row, own)))
            print()
            print_scores(own)
    if len({result.pair.source.parent for result in results}) > 1:
        print("\n### All pairs\n")
        print_scores(results)


if __name__ == "__main__":
    main()
