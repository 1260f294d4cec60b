"""The text that `perf script` prints, with its default fields or with those of -F."""

from __future__ import annotations

import itertools
import re
import shlex
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whymiss.errors import WhymissError
from whymiss.sampling.data_source import LOAD, STORE, role_of
from whymiss.sampling.foreign import encoding
from whymiss.sampling.foreign.listing import Lines, Listing, Numbering, Place
from whymiss.sampling.foreign.script_lines import Line, Number, split_head, split_numbers
from whymiss.sampling.limits import limits
from whymiss.sampling.samples import Event, Mapping, Recording, Role, Samples, Task

FIELDS = "comm,pid,tid,cpu,time,period,event,addr,data_src,weight,ip,sym,dso"
_SPE = "arm_spe"
# perf prints an SPE record once for each of these that it is.
_SPE_EVENTS = {
    "l1d-miss": encoding.L1 | encoding.MISS,
    "llc-miss": encoding.L3 | encoding.MISS,
    "tlb-miss": encoding.TLB_MISS,
    "l1d-access": encoding.L1 | encoding.HIT,
    "llc-access": encoding.L3 | encoding.HIT,
    "tlb-access": encoding.TLB_HIT,
    "remote-access": 0,
    "memory": 0,
}
_TYPES: dict[str, type[np.integer]] = {
    **dict.fromkeys(("pid", "tid", "cpu"), np.int32),
    **dict.fromkeys(("time", "ip", "address", "period", "data_source"), np.uint64),
    "latency": np.uint32,
}
_MOST_EVENTS = 1000
_AT_ONCE = 4096  # samples; the first that many of a layout show which of its numbers are addresses
_SHORTEST_ADDRESS = 6  # digits
_MAPPING = re.compile(
    r"PERF_RECORD_MMAP2? (-?\d{1,9})/-?\d+: \[(?:0x)?([\da-f]{1,16})\((?:0x)?([\da-f]{1,16})\) "
    r"@ (?:0x)?([\da-f]{1,16})(?: <([\da-f]+)>)?[^\]]*\]: (\S+) (.*)"
)
_COMM = re.compile(r"PERF_RECORD_COMM( exec)?: (.*):(\d{1,9})/(\d{1,9})")
_FORK = re.compile(r"PERF_RECORD_FORK\((\d{1,9}):(\d{1,9})\):\((\d{1,9}):(\d{1,9})\)")
_LOST = re.compile(r"PERF_RECORD_LOST\w* lost (\d{1,18})")
_SOURCE_LINE = re.compile(r"  (\S.*):(\d{1,9})(?: \(discriminator \d+\))?")
_MANGLED_SOURCE = re.compile(r"\bSNP .*\bTLB ", re.IGNORECASE)
_REMARKS = "Warning:", "Processed ", "Check IO/CPU overload", "[ perf record:"


@dataclass
class _Sample:
    number: int  # of its line
    head: Line
    before: list[Number]
    source: int | None
    after: list[Number]
    frame: Number | None = None  # the first of its call chain
    file: str = ""
    line: int = 0
    implied: int = 0  # the data source that the names of SPE's events give

    @property
    def is_understood(self) -> bool:
        if "|SNP" not in self.head.rest:
            if _MANGLED_SOURCE.search(self.head.rest):  # its numbers would be taken for others
                return False
            return bool(self.head.event or self.head.time or self.before)
        has_more = re.search(r"\d", self.head.rest.rpartition("|")[2].partition("N/A")[2])
        return self.source is not None and bool(self.after or not has_more)

    @property
    def shape(self) -> tuple[object, ...]:
        return self.head.event, len(self.before), self.source is None, len(self.after)


class _Layout(NamedTuple):
    """Indices among a line's numbers."""

    address: int | None
    latency: int | None
    ip: int | None


def read_script(lines: Lines, name: str) -> Listing:
    return _Reader(name).read(lines)


class _Reader:
    def __init__(self, name: str) -> None:
        self._name = name
        self._header: dict[str, str] = {}
        self._mappings: list[Mapping] = []
        self._tasks: list[Task] = []
        self._comms: dict[tuple[int, int], str] = {}
        self._lost = 0
        self._layouts: dict[tuple[object, ...], _Layout] = {}
        self._events: Numbering[str] = Numbering()
        self._places = Numbering({Place(): 0})
        self._fields: defaultdict[int, set[str]] = defaultdict(set)
        self._columns = {name: array("Q") for name in ("event", "place", *_TYPES)}

    def read(self, lines: Lines) -> Listing:
        samples = _without_copies(self._samples(lines))
        while part := list(itertools.islice(samples, _AT_ONCE)):
            shapes = defaultdict(list)
            for sample in part:
                shapes[sample.shape].append(sample)
            self._layouts = {key: _layout(own) for key, own in shapes.items()} | self._layouts
            for sample in part:
                self._add(sample)
        columns = {name: np.asarray(column) for name, column in self._columns.items()}
        known = set().union(*self._fields.values())
        typed = {name: columns[name].astype(_TYPES[name]) for name in known}
        batch = Samples(columns["event"].astype(np.uint16), **typed)
        events = tuple(self._event(name, number, batch) for name, number in self._events.items())
        named = (Task("comm", *who, 0, comm) for who, comm in self._comms.items())
        recording = Recording(
            batch,
            events,
            tuple(self._mappings),
            (*named, *self._tasks),
            self._lost,
            command=_words(self._header.get("cmdline", "")),
            processor=self._header.get("cpudesc"),
            architecture=self._header.get("arch"),
            node_of_cpu=dict(self._nodes()),
        )
        source = "Arm SPE" if _SPE in self._events else "perf script"
        return Listing(source, recording, list(self._places), columns["place"].astype(np.int32))

    def _samples(self, lines: Lines) -> Iterator[_Sample]:
        """A sample may go on over several lines."""
        sample = None
        for number, text in enumerate(lines, 1):
            if not text.strip() or text.startswith(_REMARKS):
                continue
            if text.startswith("#"):
                key, _, value = text[1:].partition(":")
                self._header[" ".join(key.split())] = value.strip()
            elif "PERF_RECORD_" in text:
                self._note(text)
            elif sample and text.startswith("\t"):
                sample.frame = sample.frame or next(iter(split_numbers(text)[0]), None)
            elif sample and text.startswith("  ") and len(text.split()) == 1 and _is_source(text):
                if not sample.file and (found := _SOURCE_LINE.fullmatch(text)):
                    sample.file, sample.line = found[1].strip("?"), int(found[2])
            else:
                if sample:
                    yield sample
                head = split_head(text)
                sample = _Sample(number, head, *split_numbers(head.rest))
                if not sample.is_understood:
                    raise self._stray(number, text)
        if sample:
            yield sample

    def _stray(self, number: int, text: str) -> WhymissError:
        return WhymissError(
            f"{self._name}:{number} is {text.strip()!r:.60}, which is neither a line of "
            "`perf script` nor a CSV header of MemAxes or Mitos; import a perf.data, or the output "
            f"of `perf script -F {FIELDS}`."
        )

    def _note(self, text: str) -> None:
        time = split_head(text.partition("PERF_RECORD_")[0]).time or 0
        if found := _MAPPING.search(text):
            start, size, offset = (int(each, 16) for each in found.group(2, 3, 4))
            path, is_code = found[7].strip(), "x" in found[6]
            pid = int(found[1])
            self._mappings.append(Mapping(pid, time, start, size, offset, path, found[5], is_code))
        elif found := _COMM.search(text):
            pid, tid = int(found[3]), int(found[4])
            self._tasks.append(Task("exec" if found[1] else "comm", pid, tid, time, found[2]))
        elif found := _FORK.search(text):
            pid, tid, parent, creator = map(int, found.groups())
            self._tasks.append(Task("fork", pid, tid, time, None, parent, creator))
        elif found := _LOST.search(text):
            self._lost = min(self._lost + int(found[1]), 2**62)

    def _add(self, sample: _Sample) -> None:
        head, numbers = sample.head, sample.before + sample.after
        address, latency, ip = (
            None if index is None else numbers[index] for index in self._layouts[sample.shape]
        )
        if latency and not latency.digits.isdecimal():
            raise WhymissError(
                f"{self._name}:{sample.number} has {latency.digits} where other lines have a "
                f"latency; print all with `perf script -F {FIELDS}`."
            )
        values = {
            "pid": head.pid,
            "tid": head.tid,
            "cpu": head.cpu,
            "time": head.time,
            "period": head.period,
            "data_source": sample.implied or sample.source,
            "address": address and int(address.digits, 16),
            "ip": ip and int(ip.digits, 16),
            "latency": latency and int(latency.digits) & 0xFFFFFFFF,
        }
        event = self._events[head.event]
        if event >= _MOST_EVENTS:
            raise self._stray(sample.number, head.event)
        self._fields[event].update(name for name in values if values[name] is not None)
        code = ip or sample.frame or Number("")
        place = Place(values["ip"] or 0, code.symbol, code.module, sample.file, sample.line)
        for name, value in (values | {"event": event, "place": self._places[place]}).items():
            self._columns[name].append((value or 0) & 2**64 - 1)
        if head.comm and head.tid is not None:
            self._comms[head.pid or head.tid, head.tid] = head.comm

    def _event(self, name: str, number: int, samples: Samples) -> Event:
        kinds, fields = 0, self._fields[number]
        if samples.data_source is not None:
            sources = samples.data_source[samples.event == number]
            kinds = int(np.bitwise_or.reduce(sources)) & (LOAD | STORE)
        role = _role(name, kinds, fields)
        threshold = re.search(r"ldlat=(\d{1,5})\b", name)
        cycles = int(threshold[1]) if threshold else 0
        sentences = limits(role, cycles, name.startswith("ibs_op"))
        return Event(name or "unnamed event", role, frozenset(fields), True, cycles, sentences)

    def _nodes(self) -> Iterator[tuple[int, int]]:
        for key, cpus in self._header.items():
            if node := re.fullmatch(r"node(\d{1,4}) cpu list", key):
                for low, high in re.findall(r"\b(\d{1,4})(?:-(\d{1,4}))?\b", cpus)[:1024]:
                    yield from (
                        (cpu, int(node[1])) for cpu in range(int(low), int(high or low) + 1)
                    )


def _is_source(text: str) -> bool:
    """As in file.c:12, or libc.so.6[1a2b] if there is no line."""
    return bool(re.search(r":\d+$|\]$", text))


def _words(command: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command))
    except ValueError:
        return tuple(command.split())


def _role(name: str, kinds: int, fields: set[str]) -> Role:
    if kinds:
        return role_of(kinds)
    if "faults" in name:
        return "faults" if "address" in fields else "other"
    if name == _SPE:
        return "loads"
    is_memory = not name or re.search("load|store|mem", name, re.IGNORECASE)
    if not is_memory or "aux" in name or "address" not in fields:
        return "other"
    return "stores" if "store" in name.lower() else "loads"


def _layout(samples: Sequence[_Sample]) -> _Layout:
    """A column holds addresses if it has names, letters, or mostly long numbers."""
    columns = list(zip(*(each.before + each.after for each in samples), strict=True))
    is_address = [
        any(each.symbol or each.module or not each.digits.isdecimal() for each in column)
        or 4 * sum(len(each.digits) >= _SHORTEST_ADDRESS for each in column) > len(column)
        for column in columns
    ]
    first, indices = samples[0], list(range(len(columns)))
    if first.source is not None:
        address, indices = (
            (len(first.before) - 1 if first.before else None),
            indices[len(first.before) :],
        )
    else:
        has_ip = any(is_address[1:]) or bool(first.frame)
        is_named = bool(columns) and any(each.symbol or each.module for each in columns[0])
        address = indices.pop(0) if is_address[:1] == [True] and (has_ip or not is_named) else None
    ip = next((index for index in indices if is_address[index]), None)
    return _Layout(address, indices[0] if indices and indices[0] != ip else None, ip)


def _without_copies(samples: Iterator[_Sample]) -> Iterator[_Sample]:
    """Makes one sample of the lines of an SPE record. They differ only in their events."""
    copies: list[_Sample] = []
    for sample in itertools.chain(samples, [None]):
        event = sample.head.event if sample else ""
        if copies and not (sample and _is_copy(sample, copies)):
            yield _record(copies)
            copies = []
        if sample and (copies or event in _SPE_EVENTS):
            copies.append(sample)
        elif sample:
            yield sample


def _is_copy(sample: _Sample, copies: list[_Sample]) -> bool:
    head, first = sample.head, copies[0].head
    is_same = head._replace(event=first.event) == first
    return is_same and all(each.head.event != head.event for each in copies)


def _record(copies: list[_Sample]) -> _Sample:
    first, events = copies[0], {each.head.event for each in copies}
    first.head = first.head._replace(event=_SPE)
    if first.source is None:
        order = ("llc-miss", "llc-access", "l1d-miss", "l1d-access"), ("tlb-miss", "tlb-access")
        first.implied = sum(next((_SPE_EVENTS[e] for e in own if e in events), 0) for own in order)
    return first
