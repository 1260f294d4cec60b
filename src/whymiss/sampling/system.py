"""What /sys and /proc say of this computer's performance monitors and settings."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.kernel.files import expand_list, read_text

ROOT = Path("/")


@dataclass(frozen=True)
class Pmu:
    """As in the kernel's Documentation/ABI/testing/sysfs-bus-event_source-devices-*."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def type(self) -> int:
        return int(read_text(self.path / "type"))

    @cached_property
    def cpus(self) -> tuple[int, ...] | None:
        """Those that have it, where cores are of several kinds."""
        return expand_list(read_text(self.path / "cpus")) if (self.path / "cpus").exists() else None

    @property
    def is_of_cores(self) -> bool:
        return self.name == "cpu" or self.cpus is not None

    def has_event(self, name: str) -> bool:
        return name.isprintable() and (self.path / "events" / name).is_file()

    def has_term(self, name: str) -> bool:
        return (self.path / "format" / name).is_file()

    def encode(self, terms: str) -> dict[str, int]:
        """The config words for, say, "mem-loads,ldlat=30". A later term replaces an earlier."""
        words = {"config": 0, "config1": 0, "config2": 0}
        for term, value in self._expand(terms).items():
            word, _, ranges = read_text(self.path / "format" / term).partition(":")
            if term in words:
                word, ranges = term, "0-63"
            if word not in words:
                raise WhymissError(f"{self.name} has no event or term `{term}`; see {self.path}.")
            bits = expand_list(ranges)
            if value >> len(bits):
                raise WhymissError(
                    f"`{term}` of {self.name} must be from 0 to {2 ** len(bits) - 1}."
                )
            words[word] |= sum((value >> index & 1) << bit for index, bit in enumerate(bits))
        return words

    def _expand(self, terms: str) -> dict[str, int]:
        values: dict[str, int] = {}
        for term in filter(None, "".join(terms.split()).split(",")):
            name, _, value = term.partition("=")
            if not value and self.has_event(name):
                values |= self._expand(read_text(self.path / "events" / name))
                continue
            try:
                values[name] = int(value or "1", 0)
            except ValueError:
                raise WhymissError(f"`{term}` has no number; write, say, `{name}=1`.") from None
        return values


def pmus(root: Path = ROOT) -> list[Pmu]:
    return [Pmu(path.parent) for path in sorted(root.glob("sys/bus/event_source/devices/*/type"))]


def setting(name: str, root: Path = ROOT) -> int | None:
    """By its name for sysctl, such as kernel.perf_event_paranoid."""
    text = read_text(root / "proc/sys" / name.replace(".", "/"))
    return int(text) if re.fullmatch(r"-?\d+", text) else None
