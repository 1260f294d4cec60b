"""sysfs trees of real processors, and a stand-in for their kernels' checks."""

import errno
import os

from whymiss.sampling import abi

INTEL = {"event": "config:0-7", "umask": "config:8-15", "ldlat": "config1:0-15"}
AMD = {"event": "config:0-7,32-35", "umask": "config:8-15"}
GENERIC = {
    "instructions": "event=0xc0",
    "cpu-cycles": "event=0x3c",
    "cache-misses": "event=0x2e,umask=0x41",
}
LOADS = {**GENERIC, "mem-loads": "event=0xcd,umask=0x1,ldlat=3"}
GOLDEN_COVE = LOADS | {
    "mem-stores": "event=0xcd,umask=0x2",
    "mem-loads-aux": "event=0x03,umask=0x82",
}
GRACEMONT = GENERIC | {
    "mem-loads": "event=0xd0,umask=0x5,ldlat=3",
    "mem-stores": "event=0xd0,umask=0x6",
}
IBS = {"cnt_ctl": "config:19", "l3missonly": "config:16"}
FIRST, LAST = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
# For each PMU: its type, its format, its events and its CPUs.
PROCESSORS = {
    "virtual": {},
    "nehalem": {"cpu": (4, INTEL, {"mem-loads": "event=0x0b,umask=0x10,ldlat=3"}, None)},
    "skylake": {"cpu": (4, INTEL, LOADS | {"mem-stores": "event=0xd0,umask=0x82"}, None)},
    "sapphire": {"cpu": (4, INTEL, GOLDEN_COVE, None)},
    "alder": {"cpu_core": (4, INTEL, GOLDEN_COVE, FIRST), "cpu_atom": (10, INTEL, GRACEMONT, LAST)},
    "zen": {"cpu": (4, AMD, GENERIC, None), "ibs_op": (11, IBS, {}, None)},
    "zen, new kernel": {
        "cpu": (4, AMD, GENERIC, None),
        "ibs_op": (11, IBS | {"swfilt": "config2:0", "ldlat": "config1:0-11"}, {}, None),
    },
    "arm": {"arm_spe_0": (8, {"load_filter": "config:33"}, {}, None)},
}
AUX, PEBS_LOADS, DATA_SRC, WEIGHT = 0x8203, 0x01CD, 1 << 15, 1 << 14
FAULTS, DUMMY = 5, 9  # software events


def write(root, name, text):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(f"{text}\n")


class Computer:
    """Applies a PMU's rules, and then opens real page faults in place of its events."""

    def __init__(self, root, monkeypatch, processor, paranoid=2, precision=3):
        self.root, self.processor = root, processor
        self.paranoid, self.precision = paranoid, precision
        self.auxiliary = DUMMY  # what is opened in place of the leader of loads
        self.refuses = lambda attr: False
        self.opened = {}  # by descriptor: the attributes, the CPU and the leader's attributes
        self.log = []
        self._open, self._cpus = abi.open_event, {}
        monkeypatch.setattr(abi, "open_event", self.open_event)
        write(root, "proc/sys/kernel/perf_event_paranoid", paranoid)
        for name, (type, terms, events, cpus) in PROCESSORS[processor].items():
            files = {"type": type} | ({} if cpus is None else {"cpus": cpus})
            files |= {f"format/{term}": bits for term, bits in terms.items()}
            files |= {f"events/{event}": text for event, text in events.items()}
            for file, text in files.items():
                write(root, f"sys/bus/event_source/devices/{name}/{file}", text)
            self._cpus[type] = cpus

    def open_event(self, attr, thread, cpu, leader=-1):
        assert thread != -1
        led_by = self.opened[leader] if leader != -1 else None
        if code := self._objection(attr, cpu, led_by):
            raise OSError(code, os.strerror(code))
        real = attr.but(exclude_kernel=1, sample_type=attr.sample_type & ~(1 << 19))
        if attr.type != 1:
            config = self.auxiliary if attr.config == AUX else FAULTS
            real = real.but(type=1, config=config, config1=0, config2=0, precise_ip=0)
        descriptor = self._open(real, thread, cpu, leader)
        self.opened[descriptor] = attr
        self.log.append((attr, cpu, led_by))
        return descriptor

    def _objection(self, attr, cpu, leader):
        needs_kernel = not attr.exclude_kernel or attr.sample_type & 1 << 19
        if self.paranoid > 2 or (self.paranoid == 2 and needs_kernel):
            return errno.EACCES
        if self.refuses(attr):
            return errno.EINVAL
        if attr.type == 1:
            return None
        if cpu != -1 and self._cpus[attr.type] not in (None, cpu):
            return errno.ENOENT
        if attr.type == 11:
            is_filtered = attr.exclude_kernel or attr.exclude_hv
            is_odd = not attr.freq and attr.sample_period % 16
            return errno.EINVAL if is_odd or (is_filtered and not attr.config2 & 1) else None
        if attr.precise_ip > self.precision:
            return errno.EOPNOTSUPP
        if attr.config == PEBS_LOADS and self.processor in ("sapphire", "alder"):
            if attr.precise_ip == 3:
                return errno.EINVAL
            if attr.sample_type & DATA_SRC and (leader is None or leader.config != AUX):
                return errno.ENODATA
        return None
