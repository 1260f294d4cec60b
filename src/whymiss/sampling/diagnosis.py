"""What this computer allows. Everything is found by reading or by trying; nothing is changed."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whymiss.capture.limits import check_limits
from whymiss.errors import WhymissError
from whymiss.kernel.cpus import node_cpus
from whymiss.kernel.files import read_text
from whymiss.kernel.pages import page_homes
from whymiss.kernel.processor import IS_X86
from whymiss.machine.host import cpu_flags
from whymiss.sampling.events import EventSpec, page_faults, timer
from whymiss.sampling.plan import COLUMNS, FREQUENCY, Wishes, plan
from whymiss.sampling.refusals import PARANOID, Refusal, sysctl
from whymiss.sampling.roofline import roofline_events
from whymiss.sampling.sources import hardware_sources
from whymiss.sampling.system import ROOT, pmus, setting
from whymiss.text import plural

CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_PERFMON = 19, 21, 38
PTRACE_SCOPE = "kernel.yama.ptrace_scope"
ROOFLINE = {"flops": "FLOPs", "instructions": "instructions", "lines": "cache lines"}
SPE_COMMAND = "perf record -e arm_spe/load_filter=1,store_filter=1/ -- COMMAND"


@dataclass(frozen=True)
class Ability:
    name: str
    allowed: bool
    detail: str  # what it gives, or why not
    command: str | None = None  # would allow it


def diagnose(root: Path = ROOT) -> list[Ability]:
    plain = Wishes()
    return [
        _simulation(root),
        _trial(
            "timer samples", "addresses from registers, without counters", [timer()], plain, root
        ),
        _trial("page faults", "who touches each page first", [page_faults()], plain, root),
        *_hardware(root),
        _roofline(root),
        _rate(root),
        _trial("kernel code", "can be sampled", [timer()], Wishes(kernel=True), root),
        _trial("physical addresses", "come with samples", [page_faults()], Wishes(COLUMNS), root),
        _whole_system(root),
        _attach(root),
        _homes(root),
    ]


def _trial(
    name: str, gives: str, specs: Iterable[EventSpec], wishes: Wishes, root: Path
) -> Ability:
    """The events are opened disabled and closed again, so nothing is sampled."""
    try:
        plan(specs, wishes, root)
    except Refusal as refusal:
        return _refused(name, refusal)
    return Ability(name, True, gives)


def _refused(name: str, refusal: Refusal) -> Ability:
    if refusal.command is None:
        return Ability(name, False, f"{refusal.cause}; {refusal.remedy}")
    return Ability(
        name, False, refusal.cause, None if "doctor" in refusal.command else refusal.command
    )


def _whole_system(root: Path) -> Ability:
    """Opens nothing on other users' processes: the rule is that of perf_allow_cpu()."""
    name, level = "whole system", setting(PARANOID, root)
    own = _trial(name, "every process can be sampled", [timer()], Wishes(), root)
    if level is None or level <= 0 or _has_capability(root, CAP_PERFMON, CAP_SYS_ADMIN):
        return own
    cause = f"{PARANOID} is {level}, which forbids sampling on the whole system"
    return Ability(name, False, cause, sysctl(PARANOID, 0))


def _simulation(root: Path) -> Ability:
    if not IS_X86:
        return Ability("simulation", False, "run and record need x86-64; replay works here")
    try:
        check_limits()
    except WhymissError as error:
        return Ability(
            "simulation", False, str(error).rstrip("."), "ulimit -v unlimited -f unlimited"
        )
    lacking = "run and record cannot read the program"
    return _tracing("simulation", 1, "run and record need no counters or privileges", lacking, root)


def _hardware(root: Path) -> Iterator[Ability]:
    name = "memory samples"
    sources = hardware_sources(root)
    for source in sources:
        yield _trial(
            name, f"{source.name}: exact addresses, levels, latencies", source, Wishes(), root
        )
    if sources:
        return
    found = pmus(root)
    if any(pmu.name.startswith("arm_spe") for pmu in found):
        yield Ability(name, False, "Arm SPE is read only from `perf script` text", SPE_COMMAND)
    elif any(pmu.is_of_cores for pmu in found):
        yield Ability(name, False, "the counters offer neither Intel PEBS nor AMD IBS")
    elif "hypervisor" in cpu_flags():
        yield Ability(name, False, "this virtual machine has no counters; bare metal would")
    else:
        yield Ability(name, False, "the kernel lists no counters")


def _roofline(root: Path) -> Ability:
    names = {spec.name for spec in roofline_events(root)}
    counted = [label for name, label in ROOFLINE.items() if name in names]
    missing = [label for name, label in ROOFLINE.items() if name not in names]
    detail = f"no counter for {', '.join(missing)}" if missing else ", ".join(counted)
    return Ability("roofline counts", not missing, detail)


def _rate(root: Path) -> Ability:
    name = "kernel.perf_event_max_sample_rate"
    highest = setting(name, root) or 0
    if highest >= FREQUENCY:
        return Ability("full rate", True, f"up to {highest:,} samples a second")
    cause = f"the kernel allows {highest:,} samples a second, not {FREQUENCY:,}"
    return Ability("full rate", False, cause, sysctl(name, 100_000) if highest else None)


def _attach(root: Path) -> Ability:
    gives, lacking = (
        "a running process's memory can be read",
        "a running process's heap gets no names",
    )
    return _tracing("names on attach", 0, gives, lacking, root)


def _tracing(name: str, highest: int, gives: str, lacking: str, root: Path) -> Ability:
    """The levels are those of the kernel's Documentation/admin-guide/LSM/Yama.rst."""
    scope = setting(PTRACE_SCOPE, root) or 0
    if scope <= highest or (scope < 3 and _has_capability(root, CAP_SYS_PTRACE)):
        return Ability(name, True, gives)
    cause = f"{PTRACE_SCOPE} is {scope}, so {lacking}"
    if scope >= 3:
        return Ability(name, False, f"{cause}; only a restart can lower it")
    return Ability(name, False, cause, sysctl(PTRACE_SCOPE, highest))


def _homes(root: Path) -> Ability:
    touched = np.ones(1, np.uint64)
    try:
        page_homes(os.getpid(), touched * np.uint64(touched.ctypes.data))
    except PermissionError:
        cause = "a security policy forbids move_pages, as a container's does"
        return Ability("page homes", False, cause, "docker run --security-opt seccomp=unconfined")
    except OSError as error:
        return Ability("page homes", False, f"the kernel cannot tell ({error.strerror})")
    return Ability("page homes", True, plural(len(node_cpus(root)) or 1, "memory node"))


def _has_capability(root: Path, *any_of: int) -> bool:
    found = re.search(r"CapEff:\s*(\w+)", read_text(root / "proc/self/status"))
    return found is not None and any(int(found[1], 16) >> bit & 1 for bit in any_of)
