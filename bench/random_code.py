"""Runs random instruction sequences natively and translated in every way, and compares them."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from sequences.trial import WAYS, Trial

BATCH = 500  # sequences in a process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--way", choices=WAYS, action="append", help="the default is all")
    parser.add_argument("--list", action="store_true", help="print the instructions too")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.sequences)
    instructions, accesses, differences, forms = 0, 0, 0, set()
    for first in range(0, len(seeds), BATCH):
        with tempfile.TemporaryDirectory() as directory:
            trial = Trial(seeds[first : first + BATCH], Path(directory))
            if options.list:
                print(*(f"{pc:#x} {it}" for pc, it in trial.instructions.items()), sep="\n")
            for way in options.way or WAYS:
                for difference in trial.differences(way):
                    print(f"{way}: {difference}", flush=True)
                    differences += 1
            instructions += len(trial.instructions)
            accesses += trial.compared
            forms.update(it.code for it in trial.instructions.values())
    print(
        f"{len(seeds):,} sequences, {instructions:,} instructions of {len(forms):,} forms, "
        f"{accesses:,} addresses compared: {differences} differences"
    )
    sys.exit(differences > 0)


if __name__ == "__main__":
    main()
