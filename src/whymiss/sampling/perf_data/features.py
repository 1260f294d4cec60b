"""What a file says of the run and the computer, as read by tools/perf/util/header.c."""

from dataclasses import dataclass, field

from whymiss.kernel.files import MOST_CPUS, expand_list
from whymiss.sampling.abi import HEADER, unpack_text
from whymiss.sampling.decoder import Damage
from whymiss.sampling.perf_data.layout import Feature

HAS_LENGTH = 1 << 15  # in a build id's misc


class Cursor:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def __len__(self) -> int:
        return len(self._data) - self._at

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self):
            raise Damage("a part of its header is too short")
        self._at += size
        return self._data[self._at - size : self._at]

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")

    def string(self) -> str:
        return unpack_text(self.take(self.number()))


@dataclass
class Features:
    command: tuple[str, ...] = ()
    node_of_cpu: dict[int, int] = field(default_factory=dict)
    cpus: int | None = None
    processor: str | None = None
    architecture: str | None = None
    build_ids: dict[str, str] = field(default_factory=dict)
    event_names: dict[int, str] = field(default_factory=dict)  # by index
    pmu_names: dict[int, str] = field(default_factory=dict)  # by type

    def read(self, feature: int, data: bytes) -> None:
        cursor = Cursor(data)
        match feature:
            case Feature.BUILD_ID:
                while cursor:
                    _, misc, size = HEADER.unpack(cursor.take(HEADER.size))
                    self.read_build_id(misc, cursor.take(size - HEADER.size))
            case Feature.ARCH:
                self.architecture = cursor.string() or None
            case Feature.CPU_COUNT:
                self.cpus = min(cursor.number(), MOST_CPUS) or None
            case Feature.CPU_DESCRIPTION:
                self.processor = cursor.string() or None
            case Feature.COMMAND_LINE:
                self.command = tuple(cursor.string() for _ in range(cursor.number()))
            case Feature.EVENT_DESCRIPTIONS:
                count, attr_size = cursor.number(), cursor.number()
                for index in range(count):
                    cursor.take(attr_size)
                    ids = cursor.number()
                    self.event_names[index] = cursor.string()
                    cursor.take(8 * ids)
            case Feature.NUMA_TOPOLOGY if not self.node_of_cpu:
                for _ in range(cursor.number()):
                    node, _sizes = cursor.number(), cursor.take(16)
                    cpus = expand_list(cursor.string())
                    if not self.node_of_cpu.keys().isdisjoint(cpus):
                        raise Damage("a CPU is in two nodes")
                    self.node_of_cpu |= dict.fromkeys(cpus, node)
            case Feature.PMU_MAPPINGS:
                self.pmu_names = {cursor.number(): cursor.string() for _ in range(cursor.number())}

    def read_build_id(self, misc: int, body: bytes) -> None:
        cursor = Cursor(body)
        _pid, identity, length = cursor.number(), cursor.take(20), cursor.number() & 0xFF
        if misc & HAS_LENGTH:
            identity = identity[:length]
        elif identity.endswith(bytes(4)):  # older versions pad an MD5 sum
            identity = identity[:16]
        self.build_ids[unpack_text(cursor.take(len(cursor)))] = identity.hex()
