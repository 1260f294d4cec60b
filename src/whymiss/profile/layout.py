"""What a profile looks like on disk: profile.json, and run-N/TABLE.parquet for each run."""

import json
import re
from pathlib import Path

from whymiss.profile.schema import VERSION

_MANIFEST = "profile.json"
_FORMAT = "whymiss profile"
_MAX_MANIFEST_BYTES = 1 << 20
_OWN_ENTRY = re.compile(r"profile\.json|run-\d+(/\w+\.parquet)?")


def table_file(run: int, table: str) -> Path:
    return Path(f"run-{run}", f"{table}.parquet")


def write_manifest(profile: Path, tables: list[str]) -> None:
    """Lists the tables that every run has, so that a lost file cannot pass for an empty table."""
    manifest = {"format": _FORMAT, "version": VERSION, "tables": tables}
    (profile / _MANIFEST).write_text(json.dumps(manifest) + "\n")


def read_manifest(profile: Path) -> tuple[int, list[str]] | None:
    """The version and the tables, or None if this is not a profile."""
    try:
        with (profile / _MANIFEST).open("rb") as file:
            manifest = json.loads(file.read(_MAX_MANIFEST_BYTES))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
        return None
    match manifest:
        case {"format": name, "version": int(version)} if name == _FORMAT:
            tables = manifest.get("tables")
            return version, [str(table) for table in tables] if isinstance(tables, list) else []
    return None


def own_entries(profile: Path) -> list[Path]:
    """The profile's files and directories, relative to it."""
    return [entry for entry in _entries(profile) if _OWN_ENTRY.fullmatch(str(entry))]


def foreign_entry(profile: Path) -> Path | None:
    """Something that the user has put in a profile's directory."""
    return next(
        (entry for entry in _entries(profile) if not _OWN_ENTRY.fullmatch(str(entry))), None
    )


def _entries(profile: Path) -> list[Path]:
    return sorted(path.relative_to(profile) for path in profile.rglob("*"))
