"""Runs programs/placed.c under a plan, and reads what it prints."""

from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(__file__).parent / "programs"
FLAGS = "-O2", "-g", "-pthread"
STATUS = 7
PAGES = 256  # of each variable


class Shown(NamedTuple):
    address: int
    flags: list[str]
    nodes: list[int]
    frames: list[int]


def plan_of(**rules):
    """Each keyword is a variable's name, and its value the rest of the rule."""
    return "".join(f'[[variable]]\nname = "{name}"\n{rest}\n' for name, rest in rules.items())


def shown(output):
    """For "threads", the address is the count of CPUs that it sees, and the flags are the CPUs."""
    variables = {}
    for line in output.splitlines():
        name, address, flags, pages = line.split(";")
        pairs = [tuple(map(int, page.split(":"))) for page in pages.split()]
        nodes, frames = ([pair[side] for pair in pairs] for side in (0, 1))
        variables[name] = Shown(int(address), flags.split(), nodes, frames)
    return variables
