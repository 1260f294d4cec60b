"""Events that can be sampled or counted, and their names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.sampling.abi import SOFTWARE, Attr, Software
from whymiss.sampling.samples import Role
from whymiss.sampling.system import ROOT, Pmu, pmus

BASIC = frozenset({"pid", "tid", "cpu", "time", "ip", "period", "in_kernel"})
ADDRESSES = BASIC | {"address", "physical", "page_size"}
MOST_STACK = 65_000  # a record's size has 16 bits
SOFTWARE_NAMES = {each.name.lower().replace("_", "-"): each for each in Software}
ALIASES = {"cycles": "cpu-cycles", "branches": "branch-instructions", "faults": "page-faults"}
SOFTWARE_ROLES: dict[int, Role] = {
    Software.CPU_CLOCK: "timer",
    Software.TASK_CLOCK: "timer",
    Software.PAGE_FAULTS: "faults",
    Software.MINOR_FAULTS: "faults",
    Software.MAJOR_FAULTS: "faults",
}


@dataclass(frozen=True)
class EventSpec:
    """How to ask the kernel for an event."""

    name: str
    type: int
    config: int = 0
    config1: int = 0
    config2: int = 0
    role: Role = "other"
    fields: frozenset[str] = BASIC  # the columns that it can fill
    period: int | None = None  # where neither of these is given, the sampler's is taken
    frequency: int | None = None
    stack_size: int = 0  # bytes of the user's stack in each sample
    pmu: Pmu | None = None
    precise: bool = False  # ask for the highest precise_ip that the CPU has
    leader: "EventSpec | None" = None  # must be opened first, in one group with it
    weight: int = 1  # for counting: counts of one name are multiplied by this, and added

    @property
    def is_ibs(self) -> bool:
        return self.pmu is not None and self.pmu.name == "ibs_op"

    def runs_on(self, cpu: int) -> bool:
        cpus = self.pmu.cpus if self.pmu else None
        return cpus is None or cpu in cpus

    def attr(self, kernel: bool) -> Attr:
        attr = Attr(type=self.type, config=self.config, config1=self.config1, config2=self.config2)
        if kernel:
            return attr
        if self.pmu and self.is_ibs:  # its hardware cannot filter, and refuses to be asked
            if not self.pmu.has_term("swfilt"):
                return attr
            attr.config2 |= self.pmu.encode("swfilt")["config2"]
        return attr.but(exclude_kernel=1, exclude_hv=1)


DUMMY = EventSpec("dummy", SOFTWARE, Software.DUMMY, fields=frozenset(), period=1)


def timer(frequency: int | None = None, stack_size: int = 0) -> EventSpec:
    """Samples CPU time, with the registers of user code. Its period is in ns."""
    if stack_size % 8 or not 0 <= stack_size <= MOST_STACK:
        raise WhymissError(f"The stack size must be a multiple of 8, up to {MOST_STACK} bytes.")
    fields = BASIC | {"registers"} | ({"stacks"} if stack_size else set())
    return EventSpec(
        "cpu-clock",
        SOFTWARE,
        Software.CPU_CLOCK,
        role="timer",
        fields=fields,
        frequency=frequency,
        stack_size=stack_size,
    )


def page_faults(period: int | None = 1) -> EventSpec:
    """Minor faults: they are sampled once the page is there, so its frame and size are known."""
    config = Software.MINOR_FAULTS
    return EventSpec(
        "minor-faults", SOFTWARE, config, role="faults", fields=ADDRESSES, period=period
    )


def hardware_event(pmu: Pmu, terms: str, name: str = "") -> EventSpec:
    config, config1, config2 = pmu.encode(terms).values()
    return EventSpec(name or f"{pmu.name}/{terms}/", pmu.type, config, config1, config2, pmu=pmu)


def named(name: str, root: Path = ROOT) -> tuple[EventSpec, ...]:
    """As perf spells it: page-faults, instructions, cpu/event=0xc7,umask=3/.

    A hardware event gives one for each kind of core.
    """
    name = "".join(name.split()).lower()
    if parts := re.fullmatch(r"([^/]+)/([^/]*)/", name):
        found = [hardware_event(pmu, parts[2]) for pmu in pmus(root) if pmu.name == parts[1]]
    elif (config := SOFTWARE_NAMES.get(alias := ALIASES.get(name, name))) is not None:
        role = SOFTWARE_ROLES.get(config, "other")
        fields = {"timer": timer().fields, "faults": ADDRESSES}.get(role, BASIC)
        found = [EventSpec(name, SOFTWARE, config, role=role, fields=fields)]
    else:
        having = [pmu for pmu in pmus(root) if pmu.is_of_cores and pmu.has_event(alias)]
        found = [hardware_event(pmu, alias, name) for pmu in having]
    if not found:
        software = ", ".join(each for each in SOFTWARE_NAMES if each != "dummy")
        raise WhymissError(
            f"This computer has no event `{name}`; choose one of {software}, "
            "or one that /sys/bus/event_source/devices/*/events lists."
        )
    return tuple(found)


Events = EventSpec | str | Iterable[EventSpec | str]


def resolve(events: Events) -> tuple[EventSpec, ...]:
    listed = [events] if isinstance(events, EventSpec | str) else list(events)
    if not listed:
        raise WhymissError("No event was given; name at least one, such as page-faults.")
    return tuple(
        spec for each in listed for spec in (named(each) if isinstance(each, str) else [each])
    )
