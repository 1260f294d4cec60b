"""Checks what callers give, and turns it into what the pipeline takes."""

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from whymiss.errors import WhymissError
from whymiss.mpi import MAX_RANKS, Rank
from whymiss.profile.destination import Destination
from whymiss.profile.ranks import RankDestination
from whymiss.text import told_apart

if TYPE_CHECKING:
    from whymiss.machine import Machine
    from whymiss.pipeline.model import Model
    from whymiss.probes.loading import Sources
    from whymiss.probes.probing import Probing

MAX_MACHINES = 64
DEFAULT_BIND, HOST = "compact", "host"
_DEFAULTS = {"bind": DEFAULT_BIND, "machine": HOST}
_LARGEST_SECTION = 1 << 30

Name = str | os.PathLike[str]
OneOrMore = Name | Sequence[Name]
Command = Name | Sequence[Name | int | float]
Size = int | str  # bytes, or text such as "2GiB"


def texts(given: Command | None) -> list[str]:
    """Text is one item. It is never split, as no shell is involved."""
    items = [given] if isinstance(given, str | os.PathLike) else [] if given is None else given
    return [os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in items]


def command_words(command: Command) -> list[str]:
    if not (given := texts(command)):
        raise WhymissError("The command is empty; give a list such as ['./solver', 'in.dat'].")
    if any("\0" in word for word in given):
        raise WhymissError("A command cannot hold a null character; remove it.")
    return given


def optional_path(name: Name | None) -> Path | None:
    return None if name is None else Path(name)


def destination(program: str, output: Name | None, force: bool, rank: Rank | None) -> Destination:
    if rank:
        return RankDestination.checked(program, optional_path(output), force, rank=rank)
    return Destination.checked(program, optional_path(output), force)


def check_port(port: int | None, live: bool) -> None:
    if port and not 0 < port < 1 << 16:
        raise WhymissError(f"There is no port {port}; give one from 1 to 65535.")
    if port and not live:
        raise WhymissError("--port is where --live listens; add --live, or leave it out.")


def check_duration(duration: float | None) -> None:
    if duration is not None and not 0 < duration < math.inf:
        raise WhymissError(f"--duration is {duration}; give a positive number of seconds.")


def targets(
    command: Command | None, pid: int | Sequence[int] | None
) -> tuple[list[str], list[int]]:
    """A command to start, and processes that run already. Either may be empty."""
    words = texts(command)
    return words and command_words(words), [pid] if isinstance(pid, int) else list(pid or ())


def first_given(options: Mapping[str, object]) -> str | None:
    """As it would be typed."""
    return next((_flag(name) for name, value in options.items() if value), None)


def load_machines(specs: Sequence[str] | None) -> list["Machine"]:
    """Profiles tell machines apart by name, so namesakes are numbered."""
    from msgspec.structs import replace

    from whymiss.machine import load_machine

    if specs and len(specs) > MAX_MACHINES:
        raise WhymissError(f"At most {MAX_MACHINES} machines fit one pass; try `whymiss sweep`.")
    machines = list(map(load_machine, specs or [HOST]))
    names = told_apart(machine.name for machine in machines)
    return [replace(machine, name=name) for machine, name in zip(machines, names, strict=True)]


def model_of(
    machine: "Machine",
    rank: Rank | None,
    ranks: int | None = None,
    bind: str = DEFAULT_BIND,
    section_size: Size = 64,
    dram: bool = False,
) -> "Model":
    """With this process's part of the machine, if `ranks` or the launcher say that it is shared."""
    from whymiss.pipeline.model import Model

    if ranks is not None and not 0 < ranks <= MAX_RANKS:
        raise WhymissError(f"{ranks} ranks cannot share a machine; give 1 to {MAX_RANKS:,}.")
    notes = []
    if rank and not ranks and not (ranks := rank.on_host):
        notes.append(
            "Each rank has the whole machine, since the launcher did not say how many share it; "
            "give --ranks-per-machine."
        )
    if ranks and ranks > 1:
        machine = machine.share(ranks)
        notes.append(f"{machine.sources[-1]} --ranks-per-machine 1 gives each rank all of it.")
    return Model(machine, bind, _section_bytes(section_size), notes=tuple(notes), dram=dram)


def probing_of(probes: "Sources") -> "Probing | None":
    if not probes:
        return None
    from whymiss.probes.loading import load
    from whymiss.probes.probing import Probing

    return Probing(load(probes))


def words(**options: object) -> list[str]:
    """Those of the options that are not at their defaults, as they would be typed."""
    return [
        word
        for name, given in options.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None and value is not False and value != _DEFAULTS.get(name)
        for word in (_flag(name), *[str(value)] * (value is not True))
    ]


def _flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def _section_bytes(given: Size) -> int:
    from whymiss.machine.units import parse_size

    with contextlib.suppress(ValueError):
        size = parse_size(str(given))
        if size.bit_count() == 1 and size <= _LARGEST_SECTION:
            return size
    raise WhymissError(f"--section-size is {given!r:.40}; give a power of two up to 1 GiB.")
