"""Finds the files that programs compile in."""

from pathlib import Path


def include_directory() -> Path:
    """The directory of whymiss.h and whymiss.f90."""
    return Path(__file__).parents[1] / "include"
