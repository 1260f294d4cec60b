"""The kernel's side of perf_event_open(2), as in include/uapi/linux/perf_event.h."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from ctypes import c_int32, c_long, c_uint32, c_uint64
from enum import IntEnum, IntFlag

HARDWARE, SOFTWARE, TRACEPOINT = 0, 1, 2  # types of event; other PMUs have theirs in sysfs
ENABLE, DISABLE, SET_OUTPUT, GET_ID = 0x2400, 0x2401, 0x2405, 0x80082407  # ioctls
SYSTEM_CALLS = {"x86_64": 298, "aarch64": 241}
CLOSE_ON_EXEC = 8

HEADER = struct.Struct("<IHH")  # of a record: type, misc, size
USER_MODE, MMAP_DATA, COMM_EXEC, MMAP_BUILD_ID = 2, 1 << 13, 1 << 13, 1 << 14  # in misc
FILTERED_BY_BPF = 1 << 15
GENERAL_REGISTERS = 0xFF03FF  # samples.REGISTERS; the gap is that of the segment registers


class Software(IntEnum):
    CPU_CLOCK = 0
    TASK_CLOCK = 1
    PAGE_FAULTS = 2
    CONTEXT_SWITCHES = 3
    CPU_MIGRATIONS = 4
    MINOR_FAULTS = 5
    MAJOR_FAULTS = 6
    DUMMY = 9


class Field(IntFlag):
    """The bits of sample_type."""

    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    READ = 1 << 4
    CALLCHAIN = 1 << 5
    ID = 1 << 6
    CPU = 1 << 7
    PERIOD = 1 << 8
    STREAM_ID = 1 << 9
    RAW = 1 << 10
    BRANCH_STACK = 1 << 11
    REGS_USER = 1 << 12
    STACK_USER = 1 << 13
    WEIGHT = 1 << 14
    DATA_SRC = 1 << 15
    IDENTIFIER = 1 << 16
    TRANSACTION = 1 << 17
    REGS_INTR = 1 << 18
    PHYS_ADDR = 1 << 19
    AUX = 1 << 20
    CGROUP = 1 << 21
    DATA_PAGE_SIZE = 1 << 22
    CODE_PAGE_SIZE = 1 << 23
    WEIGHT_STRUCT = 1 << 24


COLUMN_FIELDS = {  # where each column of Samples comes from
    "pid": Field.TID,
    "tid": Field.TID,
    "cpu": Field.CPU,
    "time": Field.TIME,
    "ip": Field.IP,
    "address": Field.ADDR,
    "latency": Field.WEIGHT,
    "period": Field.PERIOD,
    "data_source": Field.DATA_SRC,
    "registers": Field.REGS_USER,
    "stacks": Field.STACK_USER,
    "physical": Field.PHYS_ADDR,
    "page_size": Field.DATA_PAGE_SIZE,
}


class Read(IntFlag):
    """The bits of read_format."""

    TIME_ENABLED = 1
    TIME_RUNNING = 2
    ID = 4
    GROUP = 8
    LOST = 16


class Record(IntEnum):
    """The types of record. Those from 64 on are perf's own: tools/lib/perf/include/perf/event.h."""

    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    THROTTLE = 5
    FORK = 7
    SAMPLE = 9
    MMAP2 = 10
    LOST_SAMPLES = 13
    ATTR = 64
    TRACING_DATA = 66
    BUILD_ID = 67
    FINISHED_ROUND = 68
    AUXTRACE = 71
    EVENT_UPDATE = 78
    FEATURE = 80
    COMPRESSED = 81
    COMPRESSED2 = 83


def _flags(names: str) -> list[tuple[str, type[c_uint64], int]]:
    return [(name, c_uint64, 2 if name == "precise_ip" else 1) for name in names.split()]


class Attr(ctypes.Structure):
    """perf_event_attr, as far as Linux 4.1 had it: later kernels take the rest to be zero."""

    _fields_ = (
        ("type", c_uint32),
        ("size", c_uint32),
        ("config", c_uint64),
        ("sample_period", c_uint64),  # a frequency if `freq` is set
        ("sample_type", c_uint64),
        ("read_format", c_uint64),
        *_flags("""
            disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle
            mmap comm freq inherit_stat enable_on_exec task watermark precise_ip mmap_data
            sample_id_all exclude_host exclude_guest exclude_callchain_kernel
            exclude_callchain_user mmap2 comm_exec use_clockid context_switch write_backward
            namespaces ksymbol bpf_event aux_output cgroup text_poke build_id
        """),
        ("reserved", c_uint64, 29),
        ("wakeup_watermark", c_uint32),
        ("bp_type", c_uint32),
        ("config1", c_uint64),
        ("config2", c_uint64),
        ("branch_sample_type", c_uint64),
        ("sample_regs_user", c_uint64),
        ("sample_stack_user", c_uint32),
        ("clockid", c_int32),
        ("sample_regs_intr", c_uint64),
        ("aux_watermark", c_uint64),
    )

    @classmethod
    def parse(cls, data: bytes) -> "Attr":
        """From that of any version, shorter or longer."""
        return cls.from_buffer_copy(data.ljust(ctypes.sizeof(cls), b"\0"))

    def but(self, **changes: int) -> "Attr":
        copy = self.parse(bytes(self))
        for name, value in changes.items():
            setattr(copy, name, value)
        return copy


_libc = ctypes.CDLL(None, use_errno=True)


def open_event(attr: Attr, thread: int, cpu: int, leader: int = -1) -> int:
    """Returns a descriptor. Thread 0 is the caller; -1 stands for any thread or any CPU."""
    number = c_long(SYSTEM_CALLS.get(os.uname().machine, -1))
    rest = map(c_long, (thread, cpu, leader, CLOSE_ON_EXEC))
    attr = attr.but(size=ctypes.sizeof(attr))
    descriptor: int = _libc.syscall(number, ctypes.byref(attr), *rest)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def pack_record(type: int, misc: int, body: bytes) -> bytes:
    return HEADER.pack(type, misc, HEADER.size + len(body)) + body


def pack_text(text: str) -> bytes:
    """Ends in at least one zero, at a multiple of 8 bytes."""
    data = os.fsencode(text)
    return data + bytes(8 - len(data) % 8)


def unpack_text(data: bytes) -> str:
    """Interned, since the same few paths come up in every process."""
    return sys.intern(os.fsdecode(data.partition(b"\0")[0]))


def split_records(raw: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The type, misc and body of each record of `Batch.raw`."""
    at = 0
    while at < len(raw):
        type, misc, size = HEADER.unpack_from(raw, at)
        yield type, misc, raw[at + HEADER.size : at + size]
        at += max(size, HEADER.size)
