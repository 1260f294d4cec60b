"""A program's thread as the pipeline sees it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from whymiss.events.tape import Tape
from whymiss.pipeline.outcome import ThreadInfo
from whymiss.simulate import Thread

FEW_ACCESSES = 200  # between two waits that are really one

AnyTape = TypeVar("AnyTape", bound=Tape)


@dataclass(eq=False, slots=True)
class Lane(Generic[AnyTape]):
    thread: Thread
    ring: AnyTape
    info: ThreadInfo
    affinity: int = 0  # the mask that the program gave it, if any
    is_racing: bool = False
    is_held: bool = False  # at a lock that another thread has in simulated time
    absences: int = 0  # how often it has left the race
    idle_since: int = 0  # its clock when it last ran out of work
    accesses_at_return: int = 0  # when it last came back

    @property
    def busy(self) -> int:
        """The cycles of its clock that were not waits."""
        return self.thread.clock - self.info.start - self.info.waited

    @property
    def has_been_idle(self) -> bool:
        """Whether it has done next to nothing since `idle_since`."""
        return not self.is_racing or self.thread.accesses - self.accesses_at_return <= FEW_ACCESSES
