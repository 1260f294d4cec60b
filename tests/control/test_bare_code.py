"""Programs behave as they do natively in bare code, and across switches at any moment."""

import random
import sys
import time
from functools import cache, partial
from pathlib import Path

import pytest
from driver import TIMEOUT, TWO_SOCKET, UNSUPPORTED, execute

sys.path.insert(0, str(Path(__file__).parents[1] / "capture"))
from test_hazards import HAZARDS, hazard_command

from whymiss.capture import session
from whymiss.capture.topology import Topology
from whymiss.events.controls import Controls
from whymiss.events.sites import Sites
from whymiss.machine import load_machine
from whymiss.pipeline.job import Job
from whymiss.pipeline.live import LiveProcess
from whymiss.pipeline.model import Model
from whymiss.symbols.names import Names


def follow(command, controls, tick):
    sites, machine = Sites(), load_machine(str(TWO_SOCKET))
    names = Names(sites)
    job = Job(Model(machine), sites, names, None)
    adopt = partial(LiveProcess, job, names, None, None)
    following = session.Session(sites, Topology(machine, job.binding.shown), adopt, controls)
    deadline = time.monotonic() + TIMEOUT

    def on_tick():
        assert time.monotonic() < deadline
        tick(following)

    status = following.run(list(map(str, command)), {}, on_tick)
    return status, job


SLOW = "children_killed", "threads_short_lived"
SWITCHING = "signal_", "thread", "fork", "vfork", "fault_re", "flags", "longjmp", "openmp", "swap"
CASES = [
    pytest.param(source, mode, id=f"{mode}-{source.stem}")
    for source in HAZARDS
    for mode in ("bare", "switching")
    if source.stem not in SLOW and (mode == "bare" or source.stem.startswith(SWITCHING))
]


@cache
def run_natively(*command):
    return execute(command)


@pytest.mark.parametrize(("source", "mode"), CASES)
def test_hazard(build, source, mode, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(session, "TICK", 0)
    command = hazard_command(build, source)
    native = run_natively(*command)
    if native.returncode == UNSUPPORTED:
        pytest.skip("this CPU lacks the instructions")
    coin, odds = random.Random(source.stem), 0.5 if mode == "switching" else 1
    status, job = follow(
        command, Controls(skip_seconds=1e6), lambda it: it.hold(coin.random() < odds)
    )
    assert (status, capfd.readouterr().out) == (0, native.stdout)
    assert mode == "switching" or not job.simulator.accesses
