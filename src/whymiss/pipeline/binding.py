"""Decides which simulated CPU each thread runs on."""

import re
from collections import Counter
from collections.abc import Sequence

from whymiss.errors import WhymissError
from whymiss.machine import Machine

CPU_RANGE = re.compile(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?")


class Binding:
    def __init__(self, machine: Machine, bind: str, threads: int | None) -> None:
        self.threads = threads
        self._order = cpu_order(machine, bind)
        # The CPUs that the program is shown, as CPUs of the machine.
        self.shown: Sequence[int] = range(machine.cpus)
        if threads:
            self.shown = [self._order[index % len(self._order)] for index in range(threads)]
        self._threads_on: Counter[int] = Counter()

    def take(self, affinity: int) -> int:
        """The first allowed CPU of those with the fewest threads."""
        allowed = self.allowed(affinity)
        permitted = set(allowed)
        in_order = [cpu for cpu in self._order if cpu in permitted]
        cpu = min(in_order or allowed, key=self._threads_on.__getitem__)
        self._threads_on[cpu] += 1
        return cpu

    def allowed(self, affinity: int) -> Sequence[int]:
        """A mask of 0 allows all."""
        shown = self.shown[: affinity.bit_length()]
        return [cpu for index, cpu in enumerate(shown) if affinity >> index & 1] or self.shown

    def exchange(self, old: int, new: int) -> None:
        self.release(old)
        self._threads_on[new] += 1

    def shown_as(self, cpu: int, affinity: int) -> int:
        """With more threads than CPUs, a CPU is shown under several numbers."""
        numbers = [index for index, shown in enumerate(self.shown) if shown == cpu]
        return max(numbers, key=lambda index: affinity >> index & 1, default=0)

    def release(self, cpu: int) -> None:
        self._threads_on[cpu] -= 1


def cpu_order(machine: Machine, bind: str) -> list[int]:
    """Both named orders use every core before any core's second CPU."""
    cpus = range(machine.cpus)
    match bind.strip().lower():
        case "compact":
            return list(cpus)
        case "spread":
            cores = machine.cores
            return sorted(
                cpus, key=lambda cpu: (cpu // cores, cpu % cores % machine.cores_per_node)
            )
    if listed := cpu_list(machine, bind):
        return listed
    raise WhymissError(
        f"Cannot bind to {bind!r}; write compact, spread or a list of CPUs such as 0,2,4-7."
    )


def cpu_list(machine: Machine, text: str) -> list[int]:
    """Empty if the text is not like 0,2,4-7."""
    cpus = range(machine.cpus)
    listed: list[int] = []
    for part in re.split(r"\s*[,;]\s*|(?<=\d)\s+(?=\d)", text.strip()):
        match = CPU_RANGE.fullmatch(part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            return []
        first, last = int(match[1]), int(match[2] or match[1])
        if last not in cpus:
            raise WhymissError(f"{machine.name} has no CPU {last}; bind to CPUs 0 to {cpus[-1]}.")
        listed += range(first, last + 1)
    return listed
