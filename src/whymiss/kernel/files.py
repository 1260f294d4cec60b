"""Reads the small text files of /sys and /proc."""

import mmap
import os
import re
from pathlib import Path
from typing import NamedTuple

MOST_CPUS = 1 << 16
_PROTECTIONS = {"r": mmap.PROT_READ, "w": mmap.PROT_WRITE, "x": mmap.PROT_EXEC}
_PARENT, _MINOR_FAULTS = 1, 7  # of the fields of /proc/PID/stat that follow the name


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str  # as in "r-xp"
    offset: int
    path: str

    @property
    def is_executable(self) -> bool:
        return "x" in self.permissions

    @property
    def protection(self) -> int:
        """As mmap takes it."""
        return sum(_PROTECTIONS.get(letter, 0) for letter in self.permissions)


def expand_list(text: str) -> tuple[int, ...]:
    """Expands "0-3,8". The text may come from a damaged file, so the result is bounded."""
    found: dict[int, None] = {}
    for low, high in re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", text):
        size = len(found)
        found.update(dict.fromkeys(range(int(low), min(int(high or low) + 1, MOST_CPUS))))
        if len(found) != size + int(high or low) + 1 - int(low):
            break  # true lists never overlap
    return tuple(found)


def read_text(path: Path) -> str:
    """Empty if it cannot be read."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def read_parent(pid: int) -> int:
    """Raises OSError if the process has ended."""
    return _read_stat(pid, _PARENT)


def read_minor_faults(pid: int) -> int:
    """0 if the process has ended."""
    try:
        return _read_stat(pid, _MINOR_FAULTS)
    except OSError:
        return 0


def _read_stat(pid: int, field: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[field])


def read_tracer(pid: int) -> int:
    """0 if no debugger is attached."""
    tracer = re.search(r"^TracerPid:\s*(\d+)", read_text(Path(f"/proc/{pid}/status")), re.MULTILINE)
    return int(tracer[1]) if tracer else 0


def read_mappings(pid: int) -> list[Mapping]:
    """Empty if the process has ended, or is another user's."""
    try:
        return parse_mappings(Path(f"/proc/{pid}/maps").read_bytes())
    except OSError:
        return []


def parse_mappings(text: bytes) -> list[Mapping]:
    mappings = []
    for line in text.split(b"\n")[:-1]:
        span, permissions, offset, _, _, *path = os.fsdecode(line).split(maxsplit=5)
        start, end = (int(address, 16) for address in span.split("-"))
        name = "".join(path).replace("\\012", "\n")  # the one character that the kernel escapes
        mappings.append(Mapping(start, end, permissions, int(offset, 16), name))
    return mappings
