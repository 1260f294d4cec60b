"""Works out what each recorded event is.

Its attributes are not enough: perf asks for addresses and data sources with DWARF call graphs of
any event, and AMD serves precise cycles through IBS. So the samples are the evidence.
"""

import re

from whymiss.sampling import abi
from whymiss.sampling.abi import COLUMN_FIELDS, Attr, Field
from whymiss.sampling.data_source import LOAD, STORE, role_of
from whymiss.sampling.events import SOFTWARE_NAMES, SOFTWARE_ROLES
from whymiss.sampling.limits import limits
from whymiss.sampling.perf_data.features import Features
from whymiss.sampling.samples import Event, Role

HARDWARE_NAMES = ("cycles", "instructions", "cache-references", "cache-misses", "branches")
INTEL_LOAD_EVENTS = (0x01CD, 0x100B, 0x05D0)  # those that have a threshold in config1


def columns_of(attr: Attr) -> set[str]:
    """Those that its samples have room for."""
    if (attr.type, attr.config) == (abi.SOFTWARE, abi.Software.DUMMY):
        return set()
    columns = {name for name, field in COLUMN_FIELDS.items() if attr.sample_type & field}
    if attr.sample_type & Field.WEIGHT_STRUCT:
        columns.add("latency")
    if attr.sample_period and not attr.freq:
        columns.add("period")
    if attr.sample_regs_user & abi.GENERAL_REGISTERS != abi.GENERAL_REGISTERS:
        columns.discard("registers")
    return (columns | {"in_kernel"}) - {"stacks"}


def describe(index: int, attr: Attr, features: Features, seen: dict[str, int]) -> Event:
    """`seen` is from `Layout.bits_seen`."""
    name = features.event_names.get(index) or _name(attr)
    kinds = seen["data_source"] & (LOAD | STORE)
    is_ibs = features.pmu_names.get(attr.type) == "ibs_op" or name.startswith("ibs_op")
    is_ibs |= bool(kinds) and attr.type == abi.HARDWARE and "AMD" in (features.processor or "")
    role = "accesses" if is_ibs and kinds else _role(attr, name, kinds, bool(seen["address"]))
    fields = columns_of(attr) - {column for column, bits in seen.items() if not bits}
    if role in ("timer", "other"):
        fields -= seen.keys()
    if not kinds:
        fields.discard("data_source")
    if features.architecture not in (None, "x86_64"):
        fields.discard("registers")
    threshold = 0
    if is_ibs:
        threshold = attr.config1 & 0xFFF
    elif role == "loads" and attr.config & 0xFFFF in INTEL_LOAD_EVENTS:
        threshold = attr.config1 & 0xFFFF
    is_precise = bool(attr.precise_ip) or is_ibs or role == "faults"
    notes = limits(role, threshold, is_ibs)
    return Event(name, role, frozenset(fields), is_precise, threshold, notes)


def _role(attr: Attr, name: str, kinds: int, has_addresses: bool) -> Role:
    if attr.type == abi.SOFTWARE:
        role = SOFTWARE_ROLES.get(attr.config, "other")
        return "other" if role == "faults" and not attr.sample_type & Field.ADDR else role
    if kinds and "mem-stores" in name:  # some kernels mark those of Intel's small cores as loads
        return "stores"
    if kinds:
        return role_of(kinds)
    if not has_addresses or attr.type in (abi.HARDWARE, abi.TRACEPOINT):
        return "other"
    if re.search("load|store", name, re.IGNORECASE):
        return "stores" if "store" in name.lower() else "loads"
    return "accesses"


def _name(attr: Attr) -> str:
    software = {int(config): name for name, config in SOFTWARE_NAMES.items()}
    known = {abi.SOFTWARE: software, abi.HARDWARE: dict(enumerate(HARDWARE_NAMES))}
    return known.get(attr.type, {}).get(attr.config, f"event {attr.type}:{attr.config:#x}")
