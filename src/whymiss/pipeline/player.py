"""Plays the chunks of a recording to a job."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from whymiss.events.journal import Birth, Chunk, Death, Entry, Turns
from whymiss.pipeline.feed import Feed, Forked
from whymiss.pipeline.job import Job
from whymiss.pipeline.lane import Lane
from whymiss.pipeline.script import BUDGET, Script
from whymiss.trace.codec.damage import damage
from whymiss.trace.reel import Reel

LOOK_AHEAD = 32 << 20  # bytes of chunks that may pile up while a thread waits for its records


class Player:
    def __init__(
        self,
        job: Job,
        tick: Callable[[int], None] = lambda now: None,
        budget: int = BUDGET,
        renumber: Callable[[int], int] = lambda process: process,
    ) -> None:
        """`renumber` gives the job's number for each recorded process."""
        self.job, self._renumber = job, renumber
        self._scripts: defaultdict[int, Script] = defaultdict(partial(Script, tick, budget))
        self._feeds: dict[int, Feed[Reel]] = {}
        self._forks: dict[int, Forked] = {}
        self._backlog: deque[tuple[Iterator[bool], int]] = deque()  # each chunk's steps and size
        self._has_ended = False

    def play(self, chunk: Chunk) -> None:
        for piece in chunk.pieces:
            self._scripts[piece.process].supply(piece.ring, piece.records)
        size = sum(len(piece.records) for piece in chunk.pieces)
        self._backlog.append((self._steps(chunk.entries), size))
        self._catch_up()

    def finish(self) -> None:
        """A recording that was cut short leaves processes that never ended."""
        self._has_ended = True
        self._catch_up()
        for process in list(self._feeds):
            self._bury(process)

    @property
    def _is_patient(self) -> bool:
        return not self._has_ended and sum(size for _, size in self._backlog) < LOOK_AHEAD

    def _catch_up(self) -> None:
        while self._backlog and not next(self._backlog[0][0], False):
            self._backlog.popleft()

    def _steps(self, entries: list[Entry]) -> Iterator[bool]:
        """Yields whenever it has to wait for the next chunk."""
        is_patient = self._is_patient
        for entry in entries:
            if isinstance(entry, Birth):
                self._adopt(entry)
            elif entry.process not in self._feeds:
                raise damage("its journal names a process that never began")
            elif isinstance(entry, Death):
                self._bury(entry.process)
            elif isinstance(entry, Turns):
                script = self._scripts[entry.process]
                for ring in entry.rings:
                    while not script.take_turn(ring, is_patient):
                        yield True
                        is_patient = self._is_patient
        for process in self._feeds if len(self._backlog) == 1 else ():
            self._scripts[process].run(is_patient=True)

    def _adopt(self, birth: Birth) -> None:
        if birth.process in self._feeds:
            raise damage("its journal has a process begin twice")
        script = self._scripts[birth.process]
        renumbered = replace(birth, process=self._renumber(birth.process))
        feed = Feed(self.job, renumbered, self._forks.pop(birth.process, None), script)
        script.on_fork = partial(self._fork, feed)
        self._feeds[birth.process] = feed

    def _fork(self, feed: Feed[Reel], lane: Lane[Reel], child: int) -> None:
        self._forks[child] = feed.fork(lane, self._renumber(child))

    def _bury(self, process: int) -> None:
        self._feeds.pop(process).close()
        del self._scripts[process]
