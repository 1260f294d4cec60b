"""Made-up samples of programs/arrays.c, as hardware or a timer would deliver them."""

import contextlib
import io
import re
import subprocess

import numpy as np
from driver import TWO_SOCKET

import whymiss
from whymiss.machine import load_machine
from whymiss.machine.cpus import CpuMap
from whymiss.pipeline.sampled import sampled_run
from whymiss.pipeline.sampled.inputs import Counts, Setting
from whymiss.profile.writer import write_profile
from whymiss.report.summary import print_report
from whymiss.sampling import Batch, Event, Mapping, Samples

BIAS, PID = 0x5500_0000_0000, 700
# perf_mem_data_src, from the kernel's header: a load that hit, and where.
_HIT = 2 | 2 << 5 | 2 << 26
L1, L3, DRAM, REMOTE = (_HIT | level << 5 | 2 << 19 for level in (8, 0x40, 0x80, 0x100))
HITM, STORE = _HIT | 0x40 << 5 | 0x10 << 19, L1 ^ 2 | 4
WALKED = DRAM ^ 2 << 26 | 4 << 26
CPUS = CpuMap.of({cpu: cpu // 2 for cpu in range(4)}, [[0], [1], [2], [3]])
MACHINE = load_machine(str(TWO_SOCKET))
_TYPES = {"pid": "i4", "tid": "i4", "cpu": "i4", "latency": "u4", "event": "u2"}


class Program:
    """Its addresses in the process, according to binutils."""

    def __init__(self, path):
        self.path = str(path)
        symbols = subprocess.check_output(["nm", path], text=True)
        found = re.findall(r"^(\w{16}) . (\w+)$", symbols, re.MULTILINE)
        self.symbols = {name: BIAS + int(address, 16) for address, name in found}
        self.mapping = Mapping(PID, 0, BIAS + 0x1000, 0x1000, 0x1000, self.path)

    def load_in(self, function):
        """The first load whose address is in a register other than the stack's."""
        command = ["objdump", "--no-show-raw-insn", f"--disassemble={function}", self.path]
        pattern = r"^ +(\w+):\t(?!lea|nop|cs nop|data16)\w+ +[-\w]*\((?!%r[isb]p)[^)]+\),"
        return BIAS + int(
            re.search(pattern, subprocess.check_output(command, text=True), re.M)[1], 16
        )


def rows(count, **columns):
    defaults = {"event": 0, "pid": PID, "tid": PID, "cpu": 0, "period": 1000}
    defaults["time"] = 10**9 + np.arange(count) * 10**6
    return {name: np.broadcast_to(each, count) for name, each in (defaults | columns).items()}


def batch(program, *parts, roles=("loads",), **more):
    columns = {
        name: np.concatenate([part[name] for part in parts]).astype(_TYPES.get(name, "u8"))
        for name in parts[0]
    }
    events = tuple(Event(role, role, frozenset(columns) - {"event"}) for role in roles)
    more.setdefault("mappings", (program.mapping,))
    return Batch(Samples(**columns).in_time_order(), events, **more)


def profile(path, samples, attribution=None, counts=None, **setting):
    setting = Setting("made up", MACHINE, CPUS, ["./arrays"], **setting)
    path.mkdir()
    write_profile(path, [sampled_run(samples, setting, attribution, counts)])
    return path


def ask(path, sql):
    return [tuple(row.values()) for row in whymiss.open(path).query(sql)]


def report(path, by="object", top=20):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        print_report(path, by, top)
    return output.getvalue()


def contended_and_remote(program):
    """Four threads, one on each CPU. CPU 3 takes twice as long as 2 for the same remote loads."""
    grid, tallies = program.symbols["grid"], program.symbols["tallies"]
    sweep, count = program.load_in("along_rows"), program.load_in("count")
    parts = []
    for cpu, (source, latency) in enumerate(
        [(DRAM, 200), (DRAM, 200), (REMOTE, 300), (REMOTE, 600)]
    ):
        who = {"tid": PID + cpu, "cpu": cpu, "period": 5000}
        addresses = grid + cpu * (8 << 20) + np.arange(400) * 20_488
        parts.append(
            rows(400, **who, ip=sweep, address=addresses, data_source=source, latency=latency)
        )
        if cpu < 2:
            shared = {"address": tallies + 8 * cpu, "data_source": HITM, "latency": 100}
            parts.append(rows(300, **who, ip=count, **shared))
    return batch(program, *parts, lost=22, throttled=3)


def two_phases(program):
    """A timer's second in one loop, then one in another; and what counters saw meanwhile."""
    steps = np.arange(1000)
    grid, table = program.symbols["grid"] + steps * 8008, program.symbols["table"] + steps % 7 * 8
    parts = [
        rows(
            1000,
            ip=program.load_in(name),
            address=data,
            period=10**6,
            time=10**9 * n + steps * 10**6,
        )
        for n, (name, data) in enumerate([("along_rows", grid), ("look_up", table)], 1)
    ]
    seconds = np.arange(41) / 20
    first, second = seconds.clip(0, 1), (seconds - 1).clip(0)
    totals = {
        "flops": first * 1e9 + second * 30e9,
        "instructions": first * 1e9 + second * 6e9,
        "lines": first * 9e9 / 64 + second * 1e5,
    }
    return batch(program, *parts, roles=["timer"]), Counts(
        10**9 + np.arange(41) * 5 * 10**7, totals
    )
