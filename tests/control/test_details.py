"""Values, stack pointers, arguments and results, as the program's own source gives them."""

import ctypes
import struct
from pathlib import Path
from typing import NamedTuple

import pytest
from driver import TWO_LEVEL

from whymiss.capture.layout import Request
from whymiss.capture.session import Session
from whymiss.capture.topology import Topology
from whymiss.events.controls import Controls, Details
from whymiss.events.records import DETAIL_BITS, KIND_BITS, RECORD_SIZE, Detail, Kind
from whymiss.events.sites import Sites
from whymiss.events.tape import KIND_MASK, RECORD
from whymiss.machine import load_machine
from whymiss.symbols.elf import SymbolKind, load_elf

SOURCE = Path(__file__).parent / "programs" / "details.c"


class Event(NamedTuple):
    kind: Kind
    value: int
    function: str
    details: dict


class Tap:
    """Keeps the records of a program with one thread."""

    def __init__(self):
        self.records = []

    def adopt(self, process):
        self.ring = process.ring(0)
        return self

    def advance(self):
        assert self.ring.channel.request < Request.TURN
        count = self.ring.available()
        self.records += RECORD.iter_unpack(ctypes.string_at(self.ring.address, count * RECORD_SIZE))
        self.ring.consume(count)
        return count > 0

    def close(self):
        while self.advance():
            pass


def events_of(program, details):
    sites, tap, elf = Sites(), Tap(), load_elf(program)
    topology = Topology(load_machine(str(TWO_LEVEL)), ())
    session = Session(sites, topology, tap.adopt, Controls(details=details))
    assert session.run([str(program)], {}, lambda: None) == 0
    events, pending = [], {}
    for value, tag in tap.records:
        kind, operand = Kind(tag & KIND_MASK), tag >> KIND_BITS
        if kind == Kind.FREE and operand % 16 in (Detail.BUFFER_READ, Detail.BUFFER_FILLED):
            continue  # these describe no other record
        if kind == Kind.FREE and operand:
            pending.setdefault(Detail(operand % 2**DETAIL_BITS), []).append(value)
            continue
        number = sites.table["function"][operand] if kind < Kind.ENTER else operand
        path, start = sites.functions[number if kind <= Kind.ENTER else 0]
        names = elf.names_at(start) if path == elf.path else []
        events.append(Event(kind, value, "".join(names[:1]), pending))
        pending = {}
    return events


def bits(number):
    return struct.unpack("<Q", struct.pack("<d", number))[0]


@pytest.fixture(scope="module")
def program(build):
    return build(SOURCE, "-O2", "-no-pie")


@pytest.fixture(scope="module")
def everything(program):
    return events_of(program, Details(("*",), ("*",), ("*",)))


def values(program, events, name, detail):
    start, size = next(s[1:] for s in load_elf(program).symbols(SymbolKind.OBJECT) if s[0] == name)
    inside = [event for event in events if event.function and 0 <= event.value - start < size]
    return [word for event in inside for word in event.details.get(detail, ())]


@pytest.mark.parametrize(
    ("name", "loaded", "stored"),
    [
        ("byte", [0xFE], []),
        ("half", [0xFFFE], []),
        ("counter", [40], [42]),
        ("squares", [], [n * n for n in range(100)]),
        ("wide", [bits(1.5), bits(-2.5)], [bits(2.5), bits(-1.5)]),
    ],
)
def test_values(program, everything, name, loaded, stored):
    assert values(program, everything, name, Detail.LOADED) == loaded
    assert values(program, everything, name, Detail.STORED) == stored


def test_a_gather_has_a_value_for_each_lane(everything):
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU lacks the instructions")
    (gather,) = [event for event in everything if event.kind == Kind.LANES]
    assert gather.details[Detail.LOADED] == [17, 10, 13, 15]


def test_stack_pointers(everything):
    for kind, offset in (Kind.CALL, 8), (Kind.RETURN, 0):
        events = [event for event in everything if event.kind == kind]
        assert len(events) > 40
        assert all(e.details[Detail.STACK_POINTER] == [e.value + offset] for e in events)


def test_only_what_is_asked_for_is_recorded(program):
    events = events_of(program, Details(values=("touch",), calls=("outer", "depth")))
    described = {(event.function, detail) for event in events for detail in event.details}
    assert described == {
        ("touch", Detail.LOADED),
        ("touch", Detail.STORED),
        ("outer", Detail.ARGUMENT),
        ("inner", Detail.RESULT),  # outer jumps to it
        ("depth", Detail.ARGUMENT),
        ("depth", Detail.RESULT),
    }
    assert not any(event.details for event in events_of(program, Details()))


def test_arguments_and_results(everything):
    def of(function, detail):
        return [e.details[detail] for e in everything if e.function == function and detail in e[3]]

    (arguments,) = of("outer", Detail.ARGUMENT)
    assert arguments[:3] + arguments[6:8] == [1, 2, 3, bits(0.5), bits(1.25)]
    assert [result[2] for result in of("inner", Detail.RESULT)] == [bits(1.75 * 6)]

    expected = [7]
    for n in range(1, 41):
        expected.append(expected[-1] ^ n * 3)
    assert [arguments[0] for arguments in of("depth", Detail.ARGUMENT)] == [*range(40, -1, -1)]
    assert [result[0] for result in of("depth", Detail.RESULT)] == expected
