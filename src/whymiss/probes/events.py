"""A batch of events, as a probe sees it."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import DTypeLike

from whymiss.errors import WhymissError
from whymiss.probes.catalog import Array, Catalog, look_up
from whymiss.probes.selector import CALLS, Event
from whymiss.simulate.switchboard import Batch, EffectFlag
from whymiss.spelling import nearest

_OUTCOME = re.compile(
    r"(l\d|llc)_(hits|misses|cold|coherence|prefetched|useful)|tlb\d?_(hits|misses)"
)
_OPTIONS = {"stack_pointer": "stack_pointer", "costs": "outcomes", "effects": "evictions"}
_VALUE_WORDS, _INTEGER_ARGUMENTS, _FLOAT_ARGUMENTS, _INTEGER_RESULTS = 8, 6, 8, 2


class Elements(NamedTuple):
    """A row for each number in a value. A vector instruction moves several."""

    event: Array  # its row among the events
    position: Array  # its offset in the block, in numbers of its type; -1 if that is unknown
    value: Array


class Lines(NamedTuple):
    """A row for each cache line that an access moved."""

    event: Array
    level: Array  # 1 for L1
    address: Array
    variable: Array  # the one at the line's first byte
    is_dirty: Array
    by_prefetch: Array  # a hardware prefetcher's doing


class Events:
    """Columns of equal length, in the order of the events. Each is worked out when first used."""

    def __init__(self, catalog: Catalog, batch: Batch) -> None:
        self._catalog, self._batch = catalog, batch
        self.rank = catalog.rank
        self.address: Array = batch["address"]
        self.size: Array = batch["size"]
        self.offset: Array = batch["offset"]

    def __len__(self) -> int:
        return len(self.address)

    @overload
    def __getitem__(self, rows: int) -> "Row": ...
    @overload
    def __getitem__(self, rows: Array | slice) -> "Events": ...
    def __getitem__(self, rows: int | Array | slice) -> "Row | Events":
        """One, or those that a mask, a slice or an array of distinct rows picks."""
        if isinstance(rows, int | np.integer):
            return Row(self, range(len(self))[rows])
        chosen, batch = np.arange(len(self))[rows], dict(self._batch)
        for name, column in batch.items():
            if name != "effects":
                batch[name] = column.take(chosen, axis=int(name == "costs"))
        if "effects" in batch:
            renumbered = np.full(len(self), -1)
            renumbered[chosen] = np.arange(len(chosen))
            events = renumbered[batch["effects"]["event"]]
            batch["effects"] = batch["effects"][events >= 0]
            batch["effects"]["event"] = events[events >= 0]
        return Events(self._catalog, batch)

    def __iter__(self) -> Iterator["Row"]:
        return (Row(self, row) for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self):,} events>"

    def _of_place(self, name: str) -> Array:
        return self._catalog.column(name).take(self._batch["place"])

    def _by_place(self, value_of: Callable[[int], object], dtype: type = object) -> Array:
        return look_up(self._batch["place"], value_of, dtype)

    def _asked(self, name: str, option: str | None = None) -> Array:
        if name not in self._batch:
            option = option or _OPTIONS[name]
            raise WhymissError(f"This probe did not ask for that; give it {option}=True.")
        return self._batch[name]

    # Who and where

    @cached_property
    def kind(self) -> Array:
        return self._of_place("event")

    @cached_property
    def process(self) -> Array:
        return self._of_place("process")

    @cached_property
    def thread(self) -> Array:
        return self._of_place("thread")

    @cached_property
    def site(self) -> Array:
        return self._of_place("site")

    @cached_property
    def ip(self) -> Array:
        return look_up(self.site, lambda site: self._catalog.sites.addresses[site].address, int)

    @cached_property
    def instruction(self) -> Array:
        return look_up(self.site, self._catalog.instruction)

    @cached_property
    def module(self) -> Array:
        return look_up(self.site, lambda site: self._catalog.locate(site).module)

    @cached_property
    def function(self) -> Array:
        return self._by_place(lambda place: self._catalog.function(self._catalog.places[place]))

    @cached_property
    def file(self) -> Array:
        return look_up(self.site, lambda site: self._catalog.locate(site).file or "")

    @cached_property
    def line(self) -> Array:
        return look_up(self.site, lambda site: self._catalog.locate(site).line or 0, int)

    # What

    @cached_property
    def _object(self) -> Array:
        return self._of_place("object")

    def _each_object(self) -> Iterator[tuple[int, Array]]:
        """With the rows that have it."""
        counts = np.bincount(self._object)
        objects = np.flatnonzero(counts)
        rows = np.split(np.argsort(self._object, kind="stable"), np.cumsum(counts[objects]))
        return zip(objects.tolist(), rows, strict=False)

    def _of_variable(self, value_of: Callable[[int], str]) -> Array:
        def ask(number: int) -> str:
            place = self._catalog.places[number]
            return "" if place.event in CALLS else value_of(place.object)

        return self._by_place(ask)

    @cached_property
    def variable(self) -> Array:
        return self._of_variable(lambda object: self._catalog.describe(object).name)

    @cached_property
    def storage(self) -> Array:
        return self._of_variable(lambda object: self._catalog.origins[object].storage.value)

    @cached_property
    def field(self) -> Array:
        column = np.full(len(self), "", object)
        for number, rows in self._each_object():
            names, codes = self._catalog.fields(number, self.offset[rows], self.size[rows])
            column[rows] = np.array(names, object).take(codes)
        column[self.kind >= Event.ALLOCATE] = ""
        return column

    @cached_property
    def index(self) -> Array:
        column = np.empty_like(self.offset)
        for number, rows in self._each_object():
            column[rows] = self._catalog.indices(number, self.offset[rows])
        return column

    # On request

    @property
    def stack_pointer(self) -> Array:
        return self._asked("stack_pointer")

    @cached_property
    def has_value(self) -> Array:
        return np.asarray(self._asked("words", "values")[:, -1] > 0)

    @property
    def value(self) -> Array:
        return self._asked("words", "values")[:, 0].view(np.uint64)

    def elements(self, dtype: DTypeLike) -> Elements:
        """The values as numbers of a type. Accesses that are narrower have none."""
        numbers = self._asked("words", "values")[:, :_VALUE_WORDS].view(dtype)
        is_known = self.has_value & (self.kind <= Event.STORE)
        counts = self.size // numbers.itemsize * is_known
        rows, lanes = np.nonzero(np.arange(numbers.shape[1]) < counts[:, np.newaxis])
        offsets = self.offset[rows]
        positions = np.where(offsets >= 0, offsets // numbers.itemsize + lanes, -1)
        return Elements(rows, positions, numbers[rows, lanes])

    @property
    def arguments(self) -> Array:
        return self._asked("words", "arguments")[:, :_INTEGER_ARGUMENTS]

    @property
    def float_arguments(self) -> Array:
        words = self._asked("words", "arguments")[:, _INTEGER_ARGUMENTS:]
        return words[:, :_FLOAT_ARGUMENTS].view(np.float64)

    @property
    def result(self) -> Array:
        return self._asked("words", "arguments")[:, 0]

    @property
    def float_result(self) -> Array:
        return self._asked("words", "arguments")[:, _INTEGER_RESULTS].view(np.float64)

    # With the model on

    def __getattr__(self, name: str) -> Array:
        """The outcomes, which are named as in a profile: l1_misses, llc_cold, tlb_misses..."""
        if not _OUTCOME.fullmatch(name):
            columns = [each for each in dir(Events) if not each.startswith("_")]
            closest = nearest(name, [*columns, "address", "size", "l1_misses", "tlb_misses"])
            hint = f"; did you mean {closest}?" if closest else ""
            raise AttributeError(f"Events have no column {name}{hint}")
        machine, (level, what) = self._catalog.machine, name.split("_")
        level = {"llc": f"l{len(machine.caches)}", "tlb": f"tlb{len(machine.tlbs)}"}.get(
            level, level
        )
        if f"{level}_misses" not in self._catalog.cost_names:
            raise WhymissError(f"{machine.name} has no such level as {name} asks about.")
        column = self._hits(level) if what == "hits" else self._cost(f"{level}_{what}")
        setattr(self, name, column)
        return column

    def _cost(self, name: str) -> Array:
        costs, names = self._asked("costs"), self._catalog.cost_names
        return np.asarray(costs[names.index(name)]) if name in names else np.zeros_like(costs[0])

    def _hits(self, level: str) -> Array:
        reached = self.kind <= Event.PREFETCH
        if level == "l1":
            reached &= self._of_place("is_streamed") == 0
        elif not level.startswith("tlb"):
            reached = self._cost(f"l{int(level[1:]) - 1}_misses") > 0
        return np.asarray(reached & (self._cost(f"{level}_misses") == 0), np.int32)

    @cached_property
    def cycles(self) -> Array:
        first = self._catalog.machine.caches[0]
        hits = (self.kind == Event.LOAD) * first.latency
        hits += (self.kind == Event.STORE) * first.store_latency
        return np.asarray(hits + self._cost("delay") * (self.kind <= Event.STORE))

    @property
    def local_dram(self) -> Array:
        return self._cost("local_dram")

    @property
    def remote_dram(self) -> Array:
        return self._cost("remote_dram")

    @cached_property
    def evicted(self) -> Lines:
        return self._lines(EffectFlag.IS_EVICTION)

    @cached_property
    def prefetched(self) -> Lines:
        return self._lines(0)

    def _lines(self, is_eviction: int) -> Lines:
        effects = self._asked("effects")
        effects = effects[effects["flags"] & int(EffectFlag.IS_EVICTION) == is_eviction]
        names = look_up(effects["object"], lambda object: self._catalog.describe(object).name)
        event, level, address = (effects[name].astype(int) for name in Lines._fields[:3])
        flags = EffectFlag.IS_DIRTY, EffectFlag.IS_BY_PREFETCH
        is_dirty, by_prefetch = (effects["flags"] & int(flag) != 0 for flag in flags)
        return Lines(event, level, address, names, is_dirty, by_prefetch)


class Row:
    """One event, with an attribute for each column. It is slow, but handy when there are few."""

    def __init__(self, events: Events, row: int) -> None:
        self._events, self._row = events, row

    def __getattr__(self, name: str) -> Any:
        column = getattr(self._events, name)
        if not isinstance(column, np.ndarray):
            raise AttributeError(f"{name} belongs to the whole batch, not to one event")
        [value] = column[self._row : self._row + 1].tolist()
        return Event(value) if name == "kind" else value

    def __repr__(self) -> str:
        what = f"{self.variable} at {self.address:#x} " if self.variable else ""
        line = f" ({self.file}:{self.line})" if self.file else ""
        return f"<{self.kind.name.lower()} {what}in {self.function}{line}, thread {self.thread}>"
