"""Makes some CPUs of a replay slow, as if they were throttled or of a weaker kind."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from whymiss.errors import WhymissError
from whymiss.pipeline.binding import cpu_list
from whymiss.pipeline.job import Job
from whymiss.pipeline.model import Model

HALF = 0.5


def slowed(model: Model, texts: Sequence[str]) -> Model:
    """Each text is like "3" or "4-7=0.6"."""
    speeds: dict[int, float] = {}
    for text in texts:
        cpus, equals, speed = (part.strip() for part in text.partition("="))
        is_number = re.fullmatch(r"[0-9]*\.?[0-9]+", speed)
        listed = cpu_list(model.machine, cpus)
        if not listed or (equals and not (is_number and 0.01 <= float(speed) <= 1)):
            raise WhymissError(
                f"--slow-cpu is {text!r:.40}; give CPUs and a speed from 0.01 to 1, as in 4-7=0.6."
            )
        speeds |= dict.fromkeys(listed, float(speed or HALF))
    return replace(model, speeds=speeds, steerings=(*model.steerings, partial(Drag, speeds)))


class Drag:
    """Holds each thread back, in proportion to what it has just done on such a CPU."""

    def __init__(self, speeds: Mapping[int, float], job: Job) -> None:
        self._speeds, self._job = speeds, job
        self._done: dict[tuple[int, int], int] = {}  # each thread's busy cycles at the last call

    def __call__(self) -> None:
        for feed in self._job.feeds:
            for lane in feed.roster.lanes.values():
                thread, info = lane.thread, lane.info
                key = info.process, info.thread
                if speed := self._speeds.get(info.cpu):
                    cycles = round((lane.busy - self._done.get(key, 0)) * (1 / speed - 1))
                    thread.wait_until(thread.clock + cycles)
                    info.dragged += cycles
                self._done[key] = lane.busy
