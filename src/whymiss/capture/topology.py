"""The files from which a program learns about its CPUs, rewritten for the simulated machine.

Thread pools and malloc's arenas go by the count, and LLVM's OpenMP aborts if the files disagree.
"""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

CPU_LIST = re.compile(r"/sys/devices/system/cpu/(online|possible|present)")
CPU_PLACE = re.compile(r"/sys/devices/system/cpu/cpu(\d+)/topology/(physical_package_id|core_id)")
CPUINFO = "/proc/cpuinfo"


class Place(NamedTuple):
    package: int
    core: int


class Topology:
    def __init__(self, cpus: Sequence[Place]) -> None:
        self.cpus = cpus
        self._descriptors: dict[str, int] = {}  # by contents, of which there are few

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def substitute(self, path: str) -> int | None:
        """A descriptor of this process, for the program to open through /proc instead."""
        text = self._contents(path)
        if text and text not in self._descriptors:
            self._descriptors[text] = os.memfd_create("topology")
            os.write(self._descriptors[text], text.encode())
        return self._descriptors.get(text)

    def _contents(self, path: str) -> str:
        count = len(self.cpus)
        if CPU_LIST.fullmatch(path):
            return f"0-{count - 1}\n" if count > 1 else "0\n"
        if (match := CPU_PLACE.fullmatch(path)) and int(match[1]) < count:
            place = self.cpus[int(match[1])]
            return f"{place.core if match[2] == 'core_id' else place.package}\n"
        return self._cpuinfo() if path == CPUINFO else ""

    def _cpuinfo(self) -> str:
        """The host's first CPU, as many times as needed."""
        with open(CPUINFO) as file:
            lines = file.read().partition("\n\n")[0].splitlines()
        template = [line.partition(":")[::2] for line in lines]
        stanzas = []
        for number, (package, core) in enumerate(self.cpus):
            siblings = [place for place in self.cpus if place.package == package]
            own = dict.fromkeys(("processor", "apicid", "initial apicid"), number)
            own |= {"physical id": package, "core id": core}
            own |= {"siblings": len(siblings), "cpu cores": len(set(siblings))}
            stanzas += [
                f"{key}: {own.get(key.strip(), value.strip())}\n" for key, value in template
            ]
            stanzas.append("\n")
        return "".join(stanzas)
