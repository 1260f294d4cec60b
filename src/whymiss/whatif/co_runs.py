"""Replays programs alone, together, and with the banks or the last cache divided among them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from whymiss.advise.changes import Change, Verb
from whymiss.errors import WhymissError
from whymiss.pipeline.job import Progress
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.replay import replay_recording
from whymiss.pipeline.together import Program, program_of, replay_together, seat
from whymiss.pipeline.together.tables import Row, columns, measure, tabulate_together
from whymiss.profile.writer import Run
from whymiss.text import told_apart
from whymiss.whatif.partitions import Partition
from whymiss.whatif.trial import comparison, open_recording

MAX_PROGRAMS = 256


def co_run(
    paths: Sequence[Path], models: Sequence[Model], changes: Sequence[Change], progress: Progress
) -> list[list[Run]]:
    """For each model, a run of each program: the partitioned one, if that is the change."""
    if len(paths) > MAX_PROGRAMS:
        raise WhymissError(f"At most {MAX_PROGRAMS} programs can run together; give fewer traces.")
    for change in changes:
        if change.verb != Verb.PARTITION or change != changes[0]:
            raise change.refusal(
                "a partition is tried by itself, and is the only change that programs can try "
                "together; give this one a replay of its own."
            )
    trials = [Trial(paths, model, changes[0] if changes else None, progress) for model in models]
    return [trial.run() for trial in trials]


class Trial:
    def __init__(
        self, paths: Sequence[Path], model: Model, change: Change | None, progress: Progress
    ) -> None:
        option = "--what-if" if change else "--together"
        self._recordings = [open_recording(path, option) for path in paths]
        self._names, self._progress = told_apart(path.stem for path in paths), progress
        self._model = replace(model, dram=True)
        self._partition = Partition(change, model.machine) if change else None
        if change and change.options["pages"]:
            self._model = _with_small_pages(self._model)
        between = change and change.options["between"]
        self._is_by_thread = between == "threads" or not (between or paths[1:])
        self._programs: list[Program] = []
        self._alone: list[Row] = []
        if self._partition and not self._is_by_thread:  # so that a mistake is told at once
            self._partition.divide(len(paths), "programs")

    def run(self) -> list[Run]:
        alone = self._seat()
        self._alone = [measure([outcome])[0] for outcome in alone]
        shared = self._together(self._model) if alone[1:] else alone
        runs, stages = tabulate_together(shared), {"alone": self._alone, "shared": measure(shared)}
        if self._partition:
            runs, stages["partitioned"] = self._partitioned(self._partition, shared, runs)
        if not alone[1:]:
            del stages["alone"]
        for number, run in enumerate(runs):
            rows = [{"arrangement": name, **stage[number]} for name, stage in stages.items()]
            run.tables["co_runs"] = columns(self._labelled(number, rows))
        return runs

    def _seat(self) -> list[Outcome]:
        """Only a replay tells how many CPUs a program uses. Returns each alone on its own ones."""
        model, progress = self._model, self._progress
        alone = [replay_recording(each, [model], progress)[0] for each in self._recordings]
        if self._partition:
            self._refuse_huge_pages(self._partition.change, alone)
        used = [{thread.cpu for thread in outcome.threads} for outcome in alone]
        self._programs = seat(self._recordings, [len(cpus) or 1 for cpus in used], model)
        for number, program in enumerate(self._programs):
            if used[number] != set(program.cpus):
                [alone[number]] = self._by_itself(number, [model])
        return alone

    def _by_itself(self, number: int, models: list[Model]) -> list[Outcome]:
        program = self._programs[number]
        return replay_recording(program.recording, [*map(program.seated, models)], self._progress)

    def _together(self, model: Model) -> list[Outcome]:
        wanted, machine = sum(len(program.cpus) for program in self._programs), model.machine
        if wanted > machine.cpus:
            note = (
                f"The programs use {wanted} CPUs and {machine.name} has {machine.cpus}, so some "
                "share a CPU's caches, though not its time."
            )
            model = replace(model, notes=(*model.notes, note))
        if self._programs[1:]:
            return replay_together(self._programs, model, self._progress)
        return self._by_itself(0, [model])

    def _refuse_huge_pages(self, change: Change, outcomes: list[Outcome]) -> None:
        machine = self._model.machine
        for name, outcome in zip(self._names, outcomes, strict=True):
            if outcome.results.patterns["huge_pages"].any():
                raise change.refusal(
                    f"{name} gets huge pages on {machine.name}, and each of those spans many "
                    "colours; add pages=small to switch them off, before and after."
                )

    def _partitioned(
        self, partition: Partition, shared: list[Outcome], baselines: list[Run]
    ) -> tuple[list[Run], list[Row]]:
        count = len(shared)
        parties: list[tuple[int, int | None]] = [(number, None) for number in range(count)]
        if self._is_by_thread:
            parties = [(each.process, each.thread) for run in shared for each in run.threads]
        noun = "threads" if self._is_by_thread else "programs"
        colours = dict(zip(parties, partition.divide(len(parties), noun), strict=True))

        def choose(process: int, thread: int) -> range | None:
            return colours.get((process, thread)) or colours.get((program_of(process, count), None))

        outcomes = self._together(partition.colouring(_with_small_pages(self._model), choose))
        runs, measured = tabulate_together(outcomes), measure(outcomes)
        gain = self._throughput(measured) / self._throughput(measure(shared))
        for number, run in enumerate(runs):
            sides = shared[number], baselines[number], outcomes[number]
            run.tables.update(comparison(*sides, [partition.change.text], gain, gain))
            run.tables["partitions"] = columns(
                [
                    {
                        "program": self._names[number],
                        "process": None if thread is None else process,
                        "thread": thread,
                        "first_colour": own.start,
                        **partition.extent(len(own)),
                    }
                    for (process, thread), own in colours.items()
                    if program_of(process, count) == number
                ]
            )
            if partition.change.options["sweep"] == "yes":
                run.tables["colour_curves"] = columns(self._sweep(partition, number))
        return runs, measured

    def _sweep(self, partition: Partition, number: int) -> list[Row]:
        """The program alone, with 1, 2, 4 and so on of the colours."""
        counts = [1 << bits for bits in range(partition.colours.bit_length())]
        models = [partition.confining(_with_small_pages(self._model), count) for count in counts]
        outcomes = self._by_itself(number, models)
        rows = [
            partition.extent(count) | measure([outcome])[0]
            for count, outcome in zip(counts, outcomes, strict=True)
        ]
        return self._labelled(number, rows)

    def _labelled(self, number: int, rows: list[Row]) -> list[Row]:
        alone = self._alone[number]["seconds"]
        return [
            {"program": self._names[number], **row, "slowdown": _ratio(row["seconds"], alone)}
            for row in rows
        ]

    def _throughput(self, rows: list[Row]) -> float:
        pairs = zip(self._alone, rows, strict=True)
        return sum(_ratio(alone["seconds"], row["seconds"]) for alone, row in pairs)


def _ratio(one: float, other: float) -> float:
    """A trace without accesses takes no time, however it is run."""
    return one / other if one and other else 1.0


def _with_small_pages(model: Model) -> Model:
    return replace(model, machine=structs.replace(model.machine, huge_pages="never"))
