"""Saves a machine file. It appears whole or not at all, and destroys nothing unasked."""

import os
import re
import tempfile
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.files import check_forced
from whymiss.machine.description import Machine
from whymiss.machine.files import read_machine
from whymiss.machine.toml import format_toml

_NUMBERED = re.compile(r"host\.([0-9]{1,9})\.toml")


def check_destination(path: Path | None, force: bool) -> None:
    """Refuses now what would otherwise fail only after the measuring."""
    try:
        _scratch(path).cleanup()
        if path is None:
            return
        if path.suffix.lower() == ".xml":
            raise WhymissError(f"{path} would pass for an hwloc file; end its name in .toml.")
        if path.exists() and not _is_replaceable(path):
            raise WhymissError(
                f"{path} exists and is no machine file; choose another name with -o."
            )
        check_forced(path, force)
    except OSError as error:
        raise _unwritable(path, error) from None


def save_machine(machine: Machine, path: Path | None, force: bool) -> Path:
    """Gives it the next free number if it has no name, or if that has been taken meanwhile."""
    try:
        with _scratch(path) as scratch:
            new = Path(scratch, "new")
            new.write_text(format_toml(machine), "utf-8")
            if path is None or not (force or _claim(path)):
                path = _claim_number(path.parent if path else Path())
            new.replace(os.path.realpath(path))
    except OSError as error:
        raise _unwritable(path, error) from None
    return path


def _scratch(path: Path | None) -> tempfile.TemporaryDirectory[str]:
    directory = os.path.dirname(os.path.realpath(path)) if path else os.curdir
    return tempfile.TemporaryDirectory(prefix=".whymiss-", dir=directory)


def _is_replaceable(path: Path) -> bool:
    try:
        return path.is_file() and (path.stat().st_size == 0 or bool(read_machine(path)))
    except WhymissError:
        return False


def _claim(path: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _claim_number(directory: Path) -> Path:
    matches = map(_NUMBERED.fullmatch, os.listdir(directory))
    number = max((int(match[1]) for match in matches if match), default=0) + 1
    while not _claim(path := directory / f"host.{number}.toml"):
        number += 1
    return path


def _unwritable(path: Path | None, error: OSError) -> WhymissError:
    return WhymissError(
        f"Cannot write a machine file to {path or 'the current directory'}: {error.strerror}; "
        "choose another place with -o."
    )
