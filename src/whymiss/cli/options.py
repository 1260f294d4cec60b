"""What the commands that start or simulate a program have in common."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from whymiss.api.arguments import first_given
from whymiss.errors import WhymissError
from whymiss.mpi import MAX_RANKS

Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]
Threads = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=8192))]
Ranks = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=MAX_RANKS))]
Top = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=1 << 32))]
Repeated = Annotated[list[str] | None, Parameter(json_list=False)]

# These mean the same to each command that has them.
Bind = Annotated[
    str, Parameter(help="Where threads go: compact, spread, or a list of CPUs such as 0,2,4-7.")
]
ShownCpus = Annotated[
    Threads, Parameter(help="Show the program this many CPUs, and set OMP_NUM_THREADS.")
]
SectionSize = Annotated[
    str,
    Parameter(
        help="The bytes in each part of a page that is counted apart when several nodes use "
        "the page."
    ),
]
Dram = Annotated[
    bool,
    Parameter(
        help="Also model page walks and the DRAM: its banks, row buffers, bandwidth and energy."
    ),
]
Probes = Annotated[
    Repeated,
    Parameter(
        help="A Python file or a shared library with probes, which are called with the events "
        "that they select. Give it again for more."
    ),
]
ProbesOnly = Annotated[
    bool, Parameter(help="Make no profile, and simulate caches only if a probe asks about them.")
]
Live = Annotated[
    bool,
    Parameter(help="Meanwhile, serve the report's page and a monitoring interface on 127.0.0.1."),
]
Port = Annotated[
    int | None,
    Parameter(
        help="The port for --live. The default is any that is free.",
        validator=validators.Number(gte=1, lte=65535),
    ),
]
Pids = Annotated[
    Repeated,
    Parameter(
        name=["--pid", "-p"],
        help="A process that is running already. Give it again, or a list such as 412,413, "
        "for several.",
    ),
]
ForceProfile = Annotated[bool, Parameter(help="Replace the profile that is there.")]


def require_last(command: tuple[str, ...], usage: str) -> None:
    """Without --, the -o of `whymiss run cc main.c -o main` would pass for our own."""
    if not command or tuple(sys.argv[-len(command) :]) != command:
        raise WhymissError(f"The program to run must come last; write `{usage}`.")


def check_probes_only(probes: list[str] | None, **for_a_profile: object) -> None:
    if not probes:
        raise WhymissError("--probes-only has no probe to run; add --probe FILE.")
    if flag := first_given(for_a_profile):
        raise WhymissError(f"--probes-only makes no profile; leave out {flag}.")


def pids_of(given: list[str]) -> list[int]:
    """Commas or spaces may part them, as `pgrep -d,` and `pidof` print them."""
    words = " ".join(given).replace(",", " ").split()
    for word in words or given:
        if not (word.isascii() and word.isdigit() and len(word) < 10):
            raise WhymissError(f"--pid is {word!r:.40}; give a number, as `pgrep NAME` prints it.")
    return list(map(int, words))
