"""The test programs."""

from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"
FLAGS = "-O2", "-g", "-pthread"
OPENMP = *FLAGS, "-fopenmp"
RUST = "-O", "-g", "--edition=2021"


def line_of(source, text):
    """The number of the only line that has this text."""
    lines = source.read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number
