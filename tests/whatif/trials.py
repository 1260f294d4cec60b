"""Runs records on a simulator that carries out changes, with made-up names."""

from dataclasses import dataclass, field

from simulate.harness import Program, machine

from whymiss.advise.changes import parse_change
from whymiss.events.objects import Extent, Origin, Storage
from whymiss.events.sites import Sites
from whymiss.pipeline.model import Model
from whymiss.symbols.descriptions import Basis, Description
from whymiss.symbols.naming import Shape
from whymiss.trace.names import StoredNames
from whymiss.whatif.planner import Experiment
from whymiss.whatif.plans import make_plans
from whymiss.whatif.variables import Directory


@dataclass(eq=False)
class Member:
    name: str
    offset: int
    type: "Type"

    @property
    def size(self):
        return self.type.size


@dataclass(eq=False)
class Type:
    name: str
    size: int
    visible_members: list = field(default_factory=list)

    @property
    def stride(self):
        return self.size

    @property
    def element(self):
        return self


CHAR, INT, DOUBLE = Type("char", 1), Type("int", 4), Type("double", 8)


def struct(name, **members):
    """Of scalars and structs that hold a double."""
    laid_out, end, widest = [], 0, 1
    for member, type in members.items():
        alignment = min(type.size, 8)
        end += -end % alignment
        laid_out.append(Member(member, end, type))
        end, widest = end + type.size, max(widest, alignment)
    return Type(name, end + -end % widest, laid_out)


def static(name):
    return Origin(Storage.STATIC, "program", name)


HEAP = Origin(Storage.HEAP)  # of blocks that are allocated outside any call


class Names(StoredNames):
    def __init__(self, sites, shapes):
        super().__init__(sites)
        self.shapes = shapes

    def describe(self, origin):
        return Description(origin.symbol or "blocks", Basis.SOURCE)

    def function_name(self, function):
        return self._sites.functions[function].path

    def shape(self, origin):
        return self.shapes.get(origin) or Shape()


def plans_for(changes, shapes, sites=None):
    sites = sites or Sites()
    directory = Directory(sites, Names(sites, shapes), shapes)
    return make_plans([parse_change(text) for text in changes], directory)


class Trial(Program):
    """A Program whose variables are changed. `shapes` has a Shape or None for each origin."""

    def __init__(self, changes, shapes, *caches, sites=None, **rest):
        self.sites, self.layouts, self.asked = sites or Sites(), {}, []
        self.experiment = Experiment(plans_for(changes, shapes, self.sites)[0])
        model = Model(machine(*caches, **rest))
        self.simulator = self.experiment.build(model, self.sites, Names(self.sites, shapes))
        self.space = self.simulator.add_space()
        self.threads = {0: self.simulator.add_thread(self.space, 0, 0, 0)}
        self.thread = self.threads[0]

    def place(self, name, start, size):
        self.simulator.memory.map(self.space, start, size, True)
        self.space.place(Extent(start, size, static(name)))

    def on(self, cpu):
        """Goes on as the thread on that CPU."""
        if cpu not in self.threads:
            self.threads[cpu] = self.simulator.add_thread(self.space, 0, cpu, cpu)
        self.thread = self.threads[cpu]
        return self

    def homes(self):
        """Of the pages that were touched, in order."""
        pages = self.simulator.results().placement.pages
        return pages["home"][pages["address"].argsort()].tolist()
