"""What the tests need from the system."""

import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
MISSING = "missing system package"
COMPILERS = {".c": "cc", ".S": "cc", ".cpp": "g++", ".f90": "gfortran", ".rs": "rustc"}


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{MISSING}: {program}")
