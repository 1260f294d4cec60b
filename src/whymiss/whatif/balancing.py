"""Replays a trace with and without a policy of `whymiss balance`, and compares."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from whymiss.advise.timing import Workload, gain, seconds
from whymiss.pipeline.job import Progress
from whymiss.pipeline.model import Model
from whymiss.pipeline.outcome import Outcome
from whymiss.pipeline.replay import replay_recording
from whymiss.pipeline.tabulate import tabulate
from whymiss.pipeline.tabulate.columns import attributes
from whymiss.placement.moves import Moved
from whymiss.placement.observations import INTERVAL
from whymiss.placement.simulated import Rehearsal
from whymiss.profile.writer import Run
from whymiss.whatif.trial import comparison, open_recording

LOOKS = 150  # at least, since a trace is usually of a shortened run
FEWEST_CYCLES = 100_000  # between looks; threads take turns in slices


def try_policy(
    path: Path, models: Sequence[Model], policy: str, interval: float | None, progress: Progress
) -> list[Run]:
    """For each model, the balanced run, with its moves and tables of the run left alone."""
    recording = open_recording(path, "--balance")
    befores = replay_recording(recording, models, progress)
    baselines = [tabulate(before, before.rank) for before in befores]
    rehearsals = [
        _rehearsal(policy, interval, Workload.of(baseline, model.machine), model.speeds)
        for baseline, model in zip(baselines, models, strict=True)
    ]
    steered = [
        replace(model, steerings=(*model.steerings, rehearsal.steer))
        for model, rehearsal in zip(models, rehearsals, strict=True)
    ]
    afters = replay_recording(recording, steered, progress)
    return list(map(_compare, befores, baselines, afters, rehearsals))


def _rehearsal(
    policy: str, interval: float | None, workload: Workload, speeds: Mapping[int, float]
) -> Rehearsal:
    """The simulated clocks add up latencies, so they run slow by what the time model overlaps."""
    hertz, shape = workload.machine.hertz, workload.shape
    cycle = (seconds(workload) / shape.span if shape.span else 1) / hertz
    longest = max(shape.spans, default=0) * hertz * cycle
    interval = max(interval or min(longest / LOOKS, INTERVAL), FEWEST_CYCLES * cycle)
    return Rehearsal(policy, interval, cycle, speeds)


def _compare(before: Outcome, baseline: Run, after: Outcome, rehearsal: Rehearsal) -> Run:
    run, alone = tabulate(after, after.rank), Workload.of(baseline, before.machine)
    burden = rehearsal.cost / (seconds(alone) or 1)
    low, high = (1 / (1 / end + burden) for end in gain(alone, Workload.of(run, after.machine)))
    tables = {
        **comparison(before, baseline, after, [f"balance {rehearsal.policy}"], low, high),
        "moves": attributes(rehearsal.log, *Moved._fields),
        "balancing": {
            **attributes([rehearsal], "policy", "interval"),
            "baseline_seconds": [seconds(alone)],
            "seconds": [seconds(Workload.of(run, after.machine)) + rehearsal.cost],
            "moving_seconds": [rehearsal.cost],
        },
    }
    return run._replace(tables={**run.tables, **tables})
