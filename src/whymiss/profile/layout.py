"""What a profile looks like on disk: profile.json, and run-N/TABLE.parquet for each run."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from whymiss.mpi import Job
from whymiss.profile.schema import VERSION

FIRST, LAST = ".first", ".last"  # empty files, by which two ranks take on the job's messages
LIVE = ".live"  # the counters and snapshots of an MPI job that is being watched
_MANIFEST = "profile.json"
_CONTENTS = "tables.json"
_FORMAT = "whymiss profile"
_MAX_MANIFEST_BYTES = 1 << 20
_RUN = re.compile(r"run-([0-9]{1,9})")
_OWN_ENTRY = re.compile(r"profile\.json|\.first|\.last|run-\d+(/(\w+\.parquet|tables\.json))?")


class Manifest(NamedTuple):
    version: int
    tables: list[str]  # those that every run has
    job: Job | None  # if the runs are the ranks of one


def run_directory(run: int) -> Path:
    return Path(f"run-{run}")


def run_numbers(profile: Path) -> list[int]:
    return sorted(int(match[1]) for match in map(_RUN.fullmatch, os.listdir(profile)) if match)


def write_manifest(profile: Path, tables: list[str], job: Job | None = None) -> None:
    manifest = {"format": _FORMAT, "version": VERSION, "tables": tables}
    (profile / _MANIFEST).write_text(json.dumps(manifest | ({"job": job} if job else {})) + "\n")


def remove_manifest(profile: Path) -> None:
    (profile / _MANIFEST).unlink()


def read_manifest(profile: Path) -> Manifest | None:
    """None if this is not a profile."""
    match _read_json(profile / _MANIFEST):
        case {"format": name, "version": int(version), **rest} if name == _FORMAT:
            return Manifest(version, _names(rest.get("tables")), _job(rest.get("job")))
    return None


def write_contents(run: Path, tables: list[str]) -> None:
    """An empty table has no file. This list keeps a lost file from passing for one."""
    (run / _CONTENTS).write_text(json.dumps(tables) + "\n")


def read_contents(run: Path) -> list[str]:
    return _names(_read_json(run / _CONTENTS))


def table_files(run: Path) -> list[Path]:
    return sorted(run / name for name in os.listdir(run) if re.fullmatch(r"\w+\.parquet", name))


def foreign_entry(profile: Path) -> Path | None:
    """Something that the user has put in a profile's directory."""
    entries = sorted(path.relative_to(profile) for path in profile.rglob("*"))
    entries = [entry for entry in entries if entry.parts[0] != LIVE]
    return next((entry for entry in entries if not _OWN_ENTRY.fullmatch(str(entry))), None)


def irregular_entry(profile: Path) -> Path | None:
    """Something that would be read as part of a profile, and is no plain file or directory."""
    folders = [Path()] if profile.is_dir() else []
    for folder in folders:
        with os.scandir(profile / folder) as entries:
            for entry in entries:
                if not _OWN_ENTRY.fullmatch(str(name := folder / entry.name)):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(name)
                elif not entry.is_file(follow_symlinks=False):
                    return name
    return None


def _read_json(path: Path) -> object:
    try:
        with path.open("rb") as file:
            return json.loads(file.read(_MAX_MANIFEST_BYTES))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
        return None


def _names(value: object) -> list[str]:
    return [str(name) for name in value] if isinstance(value, list) else []


def _job(value: object) -> Job | None:
    match value:
        case [str(key), int(size)]:
            return Job(key, size)
    return None
