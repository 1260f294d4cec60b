"""The names in a trace, which stand in for the program's files.

Each chunk adds what is new, so that a trace that was cut short has names too.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from whymiss.events.objects import Extent, FrameLayout, Origin
from whymiss.events.sites import CodeAddress, Sites
from whymiss.symbols.descriptions import Basis, Description, Location
from whymiss.symbols.naming import Image, Naming, Shape, reaches_of
from whymiss.symbols.source_files import SourceFile
from whymiss.symbols.work import Work


class SiteFacts(NamedTuple):
    at: CodeAddress
    size: int
    flags: int
    function: int
    location: Location
    work: dict[str, float]  # the fields of a Work that are not at their defaults
    fortran_modules: tuple[tuple[str, str], ...] = ()  # by procedure


class TypeFacts(NamedTuple):
    """Types refer to one another by their number in the trace."""

    name: str
    size: int
    stride: int
    is_record: bool
    is_array: bool
    element: int
    members: list[tuple[str, int, int, int]]  # name, offset, size and type


class ObjectFacts(NamedTuple):
    description: Description
    element: int | None
    skew: int
    language: str
    row: int


class Glossary(Struct, omit_defaults=True):
    """Sites, functions and types are numbered on from the chunk before. Extents are unbiased."""

    sites: list[SiteFacts] = []
    functions: list[tuple[CodeAddress, str]] = []
    fortran_modules: list[tuple[int, str]] = []  # of functions
    types: list[TypeFacts] = []
    frames: list[tuple[int, FrameLayout]] = []
    images: list[tuple[str, int, Image]] = []
    modules: list[tuple[str, list[Extent]]] = []
    thread_locals: list[tuple[tuple[str, ...], list[Extent]]] = []
    objects: list[tuple[Origin, ObjectFacts]] = []  # a later entry replaces an earlier one
    notes: list[str] = []
    sources: list[SourceFile] = []


class Member(NamedTuple):
    name: str
    offset: int
    size: int
    type: StoredType


class StoredType:
    def __init__(self, facts: TypeFacts, types: list[StoredType]) -> None:
        self.name, self.size, self.stride, self.is_record, self.is_array, *_ = facts
        self._facts, self._types = facts, types

    @property
    def element(self) -> StoredType:
        return self._types[self._facts.element]

    @cached_property
    def visible_members(self) -> list[Member]:
        members = self._facts.members
        return [Member(name, at, size, self._types[type]) for name, at, size, type in members]

    @cached_property
    def reaches(self) -> list[float]:
        return reaches_of(self.visible_members)


class StoredNames(Naming):
    """Without any glossary, it names code by its address and data not at all."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._site_facts: dict[int, SiteFacts] = {}
        self._functions: dict[int, str] = {}
        self._fortran_modules: dict[int, str] = {}
        self._types: list[StoredType] = []
        self._frames: dict[int, FrameLayout] = {}
        self._images: dict[tuple[str, int], Image] = {}
        self._modules: dict[str, list[Extent]] = {}
        self._thread_locals: dict[tuple[str, ...], list[Extent]] = {}
        self._objects: dict[Origin, ObjectFacts] = {}
        self._notes: list[str] = []
        self._sources: dict[str | None, SourceFile] = {}

    def add(self, glossary: Glossary) -> None:
        for entry, name in glossary.functions:
            self._functions[self._sites.function(entry)] = name
        self._fortran_modules.update(glossary.fortran_modules)
        for facts in glossary.sites:
            self._site_facts[self._sites.add(*facts[:4])] = facts
        self._types += [StoredType(facts, self._types) for facts in glossary.types]
        self._frames.update(glossary.frames)
        self._images.update(((path, offset), image) for path, offset, image in glossary.images)
        self._modules.update(glossary.modules)
        self._thread_locals.update(glossary.thread_locals)
        self._objects.update(glossary.objects)
        self._notes += glossary.notes
        self._sources.update((source.file, source) for source in glossary.sources)

    @property
    def origins(self) -> list[Origin]:
        return list(self._objects)

    def image(self, path: str, offset: int) -> Image | None:
        return self._images.get((path, offset))

    def module_extents(self, path: str, bias: int) -> list[Extent]:
        extents = self._modules.get(path, ())
        return [Extent(bias + start, size, origin) for start, size, origin in extents]

    def thread_local_extents(self, modules: Sequence[tuple[str, int]]) -> list[Extent]:
        return self._thread_locals.get(tuple(path for path, _ in modules), [])

    def frame_layout(self, function: int) -> FrameLayout:
        return self._frames.get(function) or FrameLayout([])

    def locate(self, site: int) -> Location:
        if facts := self._site_facts.get(site):
            return facts.location
        path, address = self._sites.addresses[site]
        return Location(f"{address:#x}" if address else os.path.basename(path), None, None, path)

    def fortran_modules(self, site: int) -> dict[str, str]:
        return dict(facts.fortran_modules) if (facts := self._site_facts.get(site)) else {}

    def work(self, site: int) -> Work:
        stored = facts.work if (facts := self._site_facts.get(site)) else {}
        fields = Work._field_defaults.items()
        return Work._make(type(default)(stored.get(name, default)) for name, default in fields)

    def function_name(self, function: int) -> str:
        return self._functions.get(function, "unknown")

    def fortran_module(self, function: int) -> str | None:
        return self._fortran_modules.get(function)

    def describe(self, origin: Origin) -> Description:
        facts = self._objects.get(origin)
        return facts.description if facts else Description(origin.storage.value, Basis.NONE)

    def shape(self, origin: Origin) -> Shape:
        facts = self._objects.get(origin)
        if not facts or facts.element is None:
            return Shape()
        return Shape(self._types[facts.element], facts.skew, facts.language, facts.row)

    def source_file(self, location: Location) -> SourceFile | None:
        return self._sources.get(location.file)

    def notes(self) -> list[str]:
        return self._notes
