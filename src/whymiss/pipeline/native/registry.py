"""What all the processes of a sampled run number alike."""

from whymiss.events.objects import Origin
from whymiss.events.sites import Sites
from whymiss.pipeline.native.doubts import Doubts
from whymiss.simulate.objects import Objects
from whymiss.symbols.names import Names


class Registry:
    def __init__(self, stacks: dict[int, list[int]]) -> None:
        self.stacks = stacks  # as in AllocationLog
        self.sites, self.objects = Sites(), Objects()
        self.names = Names(self.sites)
        self.doubts = Doubts(self.objects, self.name_of)

    def name_of(self, origin: Origin) -> str:
        return self.names.describe(origin).name
