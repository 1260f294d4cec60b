"""Replays several recordings at once, on one machine's caches and memory."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from whymiss.events.sites import Sites
from whymiss.pipeline.binding import cpu_order
from whymiss.pipeline.job import Job, Progress
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.player import Player
from whymiss.pipeline.replay import read_ahead
from whymiss.pipeline.together.baton import Baton
from whymiss.simulate import Simulator
from whymiss.symbols.naming import Naming
from whymiss.trace.recording import Recording, suspecting_damage

Numbers = TypeVar("Numbers", int, NDArray[np.int64])

# In one turn, a program may replace at most this share of the last cache's lines.
_TURN_SHARE = 1 / 16
_SHORTEST_TURN, _LONGEST_TURN = 1 << 10, 1 << 15  # accesses


class Program(NamedTuple):
    recording: Recording
    cpus: list[int]

    def seated(self, model: Model) -> Model:
        return replace(model, bind=",".join(map(str, self.cpus)))


def seat(recordings: Sequence[Recording], counts: Sequence[int], model: Model) -> list[Program]:
    """Gives each so many CPUs, the next in the order of the model's binding."""
    cpus = itertools.cycle(cpu_order(model.machine, model.bind))
    return [
        Program(recording, list(itertools.islice(cpus, count)))
        for recording, count in zip(recordings, counts, strict=True)
    ]


def program_of(process: Numbers, programs: int) -> Numbers:
    """Process numbers are dealt out to the programs in turn."""
    return process % programs


def replay_together(programs: Sequence[Program], model: Model, progress: Progress) -> list[Outcome]:
    """An outcome for each program. Their levels, placement and DRAM are the whole machine's."""
    machine, jobs = model.machine, list[Job]()

    def build(given: Model, sites: Sites, names: Naming) -> Simulator:
        if jobs:
            return jobs[0].simulator.beside(sites, names.frame_layout)
        return model.build(given, sites, names)

    for program in programs:
        own = replace(program.seated(model), build=build, dram=not jobs)  # one DRAM serves all
        jobs.append(Job(own, program.recording.sites, program.recording.names, len(program.cpus)))

    lines = machine.caches[-1].size // machine.caches[-1].line
    turn = min(max(int(lines * _TURN_SHARE), _SHORTEST_TURN), _LONGEST_TURN)

    def play(number: int, reach: Callable[[int], None]) -> None:
        def tick(now: int) -> None:
            progress(sum(job.simulator.accesses for job in jobs))
            reach(now)

        player = Player(jobs[number], tick, turn, lambda process: process * len(jobs) + number)
        with suspecting_damage():
            for chunk in read_ahead(programs[number].recording.chunks()):
                player.play(chunk)
            player.finish()

    Baton([partial(play, number) for number in range(len(jobs))]).run()
    outcomes = [
        replace(job.outcome(recording.beginning.command, recording.ending), source="replay")
        for job, (recording, _) in zip(jobs, programs, strict=True)
    ]
    return _with_totals(outcomes, jobs[0].simulator)


def _with_totals(outcomes: list[Outcome], simulator: Simulator) -> list[Outcome]:
    """The caches count for all programs at once, and the DRAM is powered until the last ends."""
    results = [outcome.results for outcome in outcomes]
    rows = {name: np.concatenate([each.rows[name] for each in results]) for name in results[0].rows}
    levels = simulator.levels(rows)
    usage = max((each.dram for each in results if each.dram), key=lambda usage: usage.seconds)
    return [
        replace(outcome, results=replace(outcome.results, levels=levels, dram=usage))
        for outcome in outcomes
    ]
