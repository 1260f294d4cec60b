"""Reads the small text files of /sys and /proc."""

import re
from pathlib import Path

MOST_CPUS = 1 << 16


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
