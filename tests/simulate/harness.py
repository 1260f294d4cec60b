"""Builds small machines and feeds records to a simulator."""

import numpy as np

from whymiss.events.objects import FrameLayout
from whymiss.events.records import RECORD_FIELDS, Control, Kind, tag
from whymiss.events.sites import CodeAddress, Sites
from whymiss.machine import Cache, Machine, Memory
from whymiss.simulate import Simulator

MEMORY_LATENCY = 200
REMOTE_LATENCY = 330
ARGUMENT = tag(Kind.CONTROL, Control.ARGUMENT)


def cache(sets, ways, line=64, latency=4, **rest):
    rest.setdefault("store_latency", latency)
    return Cache(size=sets * ways * line, ways=ways, line=line, latency=latency, **rest)


def machine(*caches, tlbs=(), frames="identity", cores=1, nodes=1, **rest):
    memory = Memory(MEMORY_LATENCY, REMOTE_LATENCY, 1e10, 1e10, frames)
    caches = caches or (cache(64, 8),)
    return Machine("test", 1.0, nodes, cores // nodes, caches, tuple(tlbs), memory, **rest)


def feed(thread, records):
    """Runs (value, tag) pairs, and returns how many were consumed."""
    array = np.asarray(records, RECORD_FIELDS)
    return thread.run(array.ctypes.data, len(array))


def supply(thread, records, start=0):
    """Returns the array, which must outlive the window."""
    array = np.asarray(records, RECORD_FIELDS)
    thread.supply(array[start:].ctypes.data, len(array) - start)
    return array


class Program:
    """A simulator with one thread. Sites and functions go by name."""

    def __init__(self, *caches, layouts=None, **rest):
        self.sites = Sites()
        self.layouts = layouts or {}
        self.asked = []
        self.simulator = Simulator(machine(*caches, **rest), self.sites, self._frame_layout)
        self.space = self.simulator.add_space()
        self.thread = self.simulator.add_thread(self.space, 0, 0, 0)

    def _frame_layout(self, function):
        name = self.sites.functions[function].path
        self.asked.append(name)
        return self.layouts.get(name, FrameLayout([]))

    def function(self, name):
        return self.sites.function(CodeAddress(name, 0))

    def site(self, kind, name="", size=8, flags=0, function=""):
        at = CodeAddress(f"{function}:{name}", 0)
        return self.sites.site(at, kind, size, flags, self.function(function))

    def record(self, kind, address, name="", **rest):
        return address, tag(kind, self.site(kind, name, **rest))

    def run(self, records):
        assert feed(self.thread, records) == len(records)

    def access(self, kind, *addresses, **rest):
        self.run([self.record(kind, address, **rest) for address in addresses])

    def load(self, *addresses, **rest):
        self.access(Kind.LOAD, *addresses, **rest)

    def store(self, *addresses, **rest):
        self.access(Kind.STORE, *addresses, **rest)

    def call(self, function, stack_pointer, name=None):
        """Returns the call's site."""
        name = name or f"call {function}"
        self.access(Kind.CALL, stack_pointer, name=name)
        self.enter(function, stack_pointer)
        return self.site(Kind.CALL, name)

    def enter(self, function, stack_pointer):
        self.run([(stack_pointer, tag(Kind.ENTER, self.function(function)))])

    def ret(self, stack_pointer):
        self.access(Kind.RETURN, stack_pointer)

    def allocate(self, start, size):
        """Returns the block's object."""
        self.run([(start, tag(Kind.ALLOCATE)), (size, ARGUMENT)])
        return (self.space.block_at(start) or [None])[-1]

    def free(self, start):
        self.run([(start, tag(Kind.FREE))])

    def level(self, number, *names):
        level = self.simulator.results().levels[number - 1]
        return tuple(level[name] for name in names)

    def total(self, column):
        return int(self.simulator.results().rows[column].sum())

    def rows(self):
        results = self.simulator.results()
        return [row | {"origin": results.origins[row["object"]]} for row in as_dicts(results.rows)]

    def by_origin(self, column):
        sums = {}
        for row in self.rows():
            sums[row["origin"]] = sums.get(row["origin"], 0) + row[column]
        return {origin: total for origin, total in sums.items() if total}

    def inclusive(self, column):
        rows = as_dicts(self.simulator.results().inclusive)
        return {self.sites.functions[row["function"]].path: row[column] for row in rows}


def as_dicts(columns):
    lists = [column.tolist() for column in columns.values()]
    return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]
