"""Gathers, while a program is recorded, every name that a replay could ask for."""

from collections.abc import Iterable, Sequence

from whymiss.events.objects import Extent, Origin, Storage
from whymiss.events.sites import Sites
from whymiss.symbols.names import Names
from whymiss.symbols.naming import Image, Type
from whymiss.symbols.work import Work
from whymiss.trace.names import Glossary, ObjectFacts, SiteFacts, TypeFacts


class GatheringNames(Names):
    def __init__(self, sites: Sites) -> None:
        super().__init__(sites)
        self._next = Glossary()
        self._told: set[object] = set()
        self._site_count = self._function_count = 1
        self._origin_count = 0
        self._type_numbers: dict[Type, int] = {}
        self._blocks: dict[Origin, ObjectFacts | None] = {}  # whose names may yet improve

    def _is_new(self, question: object) -> bool:
        is_new = question not in self._told
        self._told.add(question)
        return is_new

    def image(self, path: str, offset: int) -> Image | None:
        image = super().image(path, offset)
        if image and self._is_new((path, offset)):
            self._next.images.append((path, offset, image))
        return image

    def module_extents(self, path: str, bias: int) -> list[Extent]:
        extents = super().module_extents(path, bias)
        if self._is_new(("module", path)):
            unbiased = [Extent(start - bias, size, origin) for start, size, origin in extents]
            self._next.modules.append((path, unbiased))
        return extents

    def thread_local_extents(self, modules: Sequence[tuple[str, int]]) -> list[Extent]:
        extents = super().thread_local_extents(modules)
        if self._is_new(("thread-locals", paths := tuple(path for path, _ in modules))):
            self._next.thread_locals.append((paths, extents))
        return extents

    def take_glossary(self, origins: Sequence[Origin], busy: Iterable[int]) -> Glossary:
        """`busy` are the functions whose frames may have had enough accesses to be looked into."""
        glossary, self._next = self._next, Glossary()
        frames = self._add_code(glossary, busy)
        new, self._origin_count = [*origins[self._origin_count :], *frames], len(origins)
        for origin in new:
            if origin.calls:
                self._blocks[origin] = None
            else:
                glossary.objects.append((origin, self._facts(origin, glossary)))
        for origin, told in self._blocks.items():
            if (facts := self._facts(origin, glossary)) != told:
                glossary.objects.append((origin, facts))
                self._blocks[origin] = facts
        glossary.notes = [note for note in self.notes() if self._is_new(note)]
        self._add_sources(glossary)
        return glossary

    def _add_sources(self, glossary: Glossary) -> None:
        places = [site.location for site in glossary.sites]
        places += filter(None, (facts.description.where for _, facts in glossary.objects))
        new = (place for place in places if self._is_new(("source", place.file)))
        glossary.sources = list(filter(None, map(self.source_file, new)))

    def _add_code(self, glossary: Glossary, busy: Iterable[int]) -> list[Origin]:
        """Returns the objects in the frames that it added."""
        sites = self._sites
        functions = range(self._function_count, len(sites.functions))
        glossary.functions = [(sites.functions[n], self.function_name(n)) for n in functions]
        glossary.fortran_modules = [(n, of) for n in functions if (of := self.fortran_module(n))]
        facts = sites.table[self._site_count : len(sites.addresses)].tolist()
        glossary.sites = [self._site(n, *row) for n, row in enumerate(facts, self._site_count)]
        self._site_count, self._function_count = len(sites.addresses), len(sites.functions)
        glossary.frames = [(n, self.frame_layout(n)) for n in busy if n and self._is_new(n)]
        return [
            *(Origin(Storage.STACK, function=function) for function in functions),
            *(extent.origin for _, layout in glossary.frames for extent in layout.variables),
        ]

    def _site(self, site: int, size: int, flags: int, function: int) -> SiteFacts:
        at, modules = self._sites.addresses[site], tuple(self.fortran_modules(site).items())
        return SiteFacts(at, size, flags, function, self.locate(site), self._work(site), modules)

    def _work(self, site: int) -> dict[str, float]:
        fields = zip(Work._field_defaults.items(), self.work(site), strict=True)
        return {name: value for (name, default), value in fields if value != default}

    def _facts(self, origin: Origin, glossary: Glossary) -> ObjectFacts:
        element, skew, language, row = self.shape(origin)
        number = None if element is None else self._number(element, origin, glossary)
        return ObjectFacts(self.describe(origin), number, skew, language, row)

    def _number(self, root: Type, origin: Origin, glossary: Glossary) -> int:
        numbers = self._type_numbers
        queue: list[Type] = []

        def number(type: Type) -> int:
            if type not in numbers:
                numbers[type] = len(numbers)
                queue.append(type)
            return numbers[type]

        number(root)
        for type in queue:
            facts = TypeFacts("", 0, 0, False, False, numbers[type], [])
            with self.reading(origin):
                members = [(m.name, m.offset, m.size, number(m.type)) for m in type.visible_members]
                plain = type.name, type.size, type.stride, type.is_record, type.is_array
                facts = TypeFacts(*plain, number(type.element), members)
            glossary.types.append(facts)
        return numbers[root]
