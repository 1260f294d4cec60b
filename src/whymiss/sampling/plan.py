"""Settles, by trying, the attributes with which this kernel and CPU will sample some events."""

import errno
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.kernel.cpus import online_cpus
from whymiss.sampling import abi
from whymiss.sampling.abi import COLUMN_FIELDS, Attr, Field, Read
from whymiss.sampling.events import DUMMY, EventSpec
from whymiss.sampling.limits import limits
from whymiss.sampling.refusals import Refusal, refusal
from whymiss.sampling.samples import Event
from whymiss.sampling.system import ROOT, setting

FREQUENCY = 4000  # samples a second, of each event in each thread
LOAD_THRESHOLD = 30  # cycles, as in `perf mem`: most hits in L1 and L2 stay below it
IBS_THRESHOLDS = range(128, 2049)
IBS_SHORTEST_PERIOD = 0x90
ALWAYS = frozenset({"pid", "tid", "cpu", "time", "in_kernel"})
COLUMNS = frozenset({*COLUMN_FIELDS, "in_kernel"})


@dataclass(frozen=True)
class Wishes:
    fields: frozenset[str] = COLUMNS - {"physical"}  # which needs privileges
    period: int | None = None
    frequency: int | None = None
    latency_threshold: int | None = None
    kernel: bool = False
    system_wide: bool = False

    def __post_init__(self) -> None:
        if unknown := self.fields - COLUMNS:
            choices = ", ".join(sorted(COLUMNS))
            raise WhymissError(f"Samples have no field `{min(unknown)}`; choose from {choices}.")
        if self.period is not None and self.frequency is not None:
            raise WhymissError("Both a period and a frequency were given; give one of them.")
        for name in ("period", "frequency"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1 << 63:
                raise WhymissError(
                    f"The {name} is {value}; give a whole number from 1 to 2^63 - 1."
                )
        if (self.latency_threshold or 0) < 0:
            raise WhymissError("The latency threshold is negative; give a number of cycles.")


@dataclass(frozen=True)
class Planned:
    spec: EventSpec
    attr: Attr
    event: Event
    is_member: bool = False  # of the group of the event before it


def plan(specs: Iterable[EventSpec], wishes: Wishes, root: Path = ROOT) -> list[Planned]:
    """The last event only reports mappings and threads: it runs on every kind of core."""
    try:
        tracker = _first_accepted([], _trackers(wishes, root), wishes, root)
    except Refusal:
        for spec in specs:  # it may need still more, and then its refusal has the right remedy
            _first_accepted([], [_wanted(spec, wishes, False, root)], wishes, root)
        raise
    if not tracker.attr.sample_type & Field.DATA_PAGE_SIZE:
        wishes = replace(wishes, fields=wishes.fields - {"page_size"})
    planned: list[Planned] = []
    for spec in specs:
        group: list[Planned] = []
        for each in filter(None, (spec.leader, spec)):
            wanted = _wanted(each, wishes, bool(group), root)
            wanted.attr.read_format = tracker.attr.read_format
            precisions = (3, 2, 1) if each.precise else (0,)
            choices = (replace(wanted, attr=wanted.attr.but(precise_ip=p)) for p in precisions)
            group.append(_first_accepted(group, choices, wishes, root))
        planned += group
    return [*planned, tracker]


def _trackers(wishes: Wishes, root: Path) -> Iterator[Planned]:
    """From the newest kernel's down."""
    wanted = _wanted(DUMMY, replace(wishes, kernel=False), False, root)
    attr = wanted.attr.but(mmap=1, mmap2=1, mmap_data=1, comm=1, comm_exec=1, task=1)
    with_sizes = attr.but(sample_type=attr.sample_type | Field.DATA_PAGE_SIZE)  # Linux 5.11
    with_build_ids = with_sizes.but(build_id=1)  # 5.12
    with_losses = with_build_ids.but(read_format=Read.LOST)  # 6.0
    return (replace(wanted, attr=each) for each in (with_losses, with_build_ids, with_sizes, attr))


def _wanted(spec: EventSpec, wishes: Wishes, is_member: bool, root: Path) -> Planned:
    fields = spec.fields & (wishes.fields | ALWAYS)
    attr = spec.attr(wishes.kernel).but(
        disabled=not is_member, sample_id_all=1, use_clockid=1, clockid=time.CLOCK_MONOTONIC
    )
    _set_rate(attr, spec, wishes, root)
    threshold = _set_threshold(attr, spec, wishes.latency_threshold)
    attr.sample_type = Field.IDENTIFIER
    # With a fixed period and this field, the kernel samples every software event that occurs
    # (perf_swevent_event). The decoder knows a fixed period anyway.
    for name in (fields | ALWAYS) - (set() if attr.freq else {"period"}):
        attr.sample_type |= COLUMN_FIELDS.get(name, 0)
    attr.sample_regs_user = abi.GENERAL_REGISTERS if "registers" in fields else 0
    attr.sample_stack_user = spec.stack_size if "stacks" in fields else 0
    is_precise = spec.precise or spec.is_ibs or spec.role == "faults"
    notes = limits(spec.role, threshold, spec.is_ibs)
    return Planned(
        spec, attr, Event(spec.name, spec.role, fields, is_precise, threshold, notes), is_member
    )


def _set_rate(attr: Attr, spec: EventSpec, wishes: Wishes, root: Path) -> None:
    rate = spec if spec.period or spec.frequency else wishes
    if not rate.period:
        # The kernel lowers this limit by itself when interrupts take long, as they do in a VM.
        highest = setting("kernel.perf_event_max_sample_rate", root) or FREQUENCY
        attr.freq, attr.sample_period = 1, min(rate.frequency or FREQUENCY, highest)
    elif spec.is_ibs:
        attr.sample_period = max(rate.period // 16 * 16, IBS_SHORTEST_PERIOD)
    else:
        attr.sample_period = rate.period


def _set_threshold(attr: Attr, spec: EventSpec, wished: int | None) -> int:
    """Returns the one that will apply."""
    if spec.role not in ("loads", "accesses") or not spec.pmu or not spec.pmu.has_term("ldlat"):
        return 0
    if not spec.is_ibs:
        threshold = max(LOAD_THRESHOLD if wished is None else wished, 3)  # Intel's lowest
    elif wished and wished >= IBS_THRESHOLDS[0]:
        threshold = min(wished, IBS_THRESHOLDS[-1]) // 128 * 128  # the hardware's steps
    else:
        return 0
    attr.config1 = spec.pmu.encode(f"ldlat={threshold}")["config1"]
    return threshold


def _first_accepted(
    leaders: Sequence[Planned], choices: Iterable[Planned], wishes: Wishes, root: Path
) -> Planned:
    thread = -1 if wishes.system_wide else 0
    for choice in choices:
        cpu = ((choice.spec.pmu and choice.spec.pmu.cpus) or online_cpus())[0]
        try:
            with ExitStack() as opened:
                leader = -1
                for each in (*leaders, choice):
                    leader = abi.open_event(each.attr, thread, cpu, leader)
                    opened.callback(os.close, leader)
            return choice
        except OSError as error:
            last = refusal(error, choice.spec.name, choice.attr, thread, root)
            if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):
                break
    raise last
