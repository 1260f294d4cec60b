"""What the commands that start or simulate a program have in common."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from whymiss.api.arguments import DEFAULT_BIND as DEFAULT_BIND
from whymiss.cli.process import exit_status as exit_status
from whymiss.cli.process import without_blas_threads as without_blas_threads
from whymiss.errors import WhymissError
from whymiss.mpi import MAX_RANKS

Output = Annotated[Path | None, Parameter(name=["--output", "-o"])]
Threads = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=8192))]
Ranks = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=MAX_RANKS))]
Top = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=1 << 32))]
Port = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=65535))]
Repeated = Annotated[list[str] | None, Parameter(json_list=False)]


def require_last(command: tuple[str, ...], usage: str) -> None:
    """Without --, the -o of `whymiss run cc main.c -o main` would pass for our own."""
    if not command or tuple(sys.argv[-len(command) :]) != command:
        raise WhymissError(f"The program to run must come last; write `{usage}`.")


def check_probes_only(probes: list[str] | None, **for_a_profile: object) -> None:
    if not probes:
        raise WhymissError("--probes-only has no probe to run; add --probe FILE.")
    for name in filter(for_a_profile.get, for_a_profile):
        option = name.replace("_", "-")
        raise WhymissError(f"--probes-only makes no profile; leave out --{option}.")
