"""Runs `whymiss balance` on misplaced.c in several ways, and writes what came of each as JSON.

Each run is a fork of this process, which spares it the imports that take so long under emulation.
"""

import contextlib
import json
import os
import re
import select
import signal
import sys
import time
from pathlib import Path

import numpy as np

import whymiss.cli
import whymiss.cli.console
import whymiss.placement.live
import whymiss.placement.sources.blindness
import whymiss.report.moves
from whymiss.placement.sources.bursts import Bursts

PATIENCE = "150"  # seconds; a round ends sooner, once its pages are local
LOOKS = 10  # twice as many as it takes to move pages
POLL = 0.005


class Run:
    """One balancer, and the rounds of the program that it has started."""

    def __init__(self, kinds, *options):
        pipes = os.pipe(), os.pipe()
        self.balancer = os.fork()
        if not self.balancer:
            for number, (_, writer) in enumerate(pipes, 1):
                os.dup2(writer, number)
            command = "./misplaced", "16", PATIENCE, *kinds
            sys.argv = ["whymiss", "balance", "--interval", "0.2", *options, "--", *command]
            try:
                whymiss.cli.main()
            except SystemExit as exit:
                os._exit(exit.code)
        for _, writer in pipes:
            os.close(writer)
        self.output, self.log = (os.fdopen(reader) for reader, _ in pipes)

    def round(self, act=lambda run: None):
        before = migrated()
        self.program = int(self.output.readline().split()[0])
        seen = act(self)
        ending = self.output.readline().split()
        result = {"ending": ending, "migrated": migrated() - before, "seen": seen}
        print(f"{time.monotonic():.0f} s: {result}", flush=True)
        return result

    def finish(self):
        log = self.log.read()
        return {"log": log, "status": os.waitstatus_to_exitcode(os.waitpid(self.balancer, 0)[1])}


def sorts_rightly():
    arrays = [np.random.default_rng(0).integers(1 << 40, size=size) for size in (10, 16, 1000)]
    return all(each[np.argsort(each)].tolist() == sorted(each.tolist()) for each in arrays)


def migrated():
    return int(re.search(r"pgmigrate_success (\d+)", Path("/proc/vmstat").read_text())[1])


def await_move():
    before, deadline = migrated(), time.monotonic() + int(PATIENCE)
    while migrated() == before and time.monotonic() < deadline:
        time.sleep(POLL)


def counting(take):
    """Tells the parent of each look that has samples, so that it need not guess at times."""

    def counted(source):
        sightings = take(source)
        if len({*sightings["thread"].tolist()}) > 1:
            os.eventfd_write(looks, 1)
        return sightings

    return counted


def watch_awhile(run):
    if select.select([looks], [], [], 0)[0]:
        os.eventfd_read(looks)
    seen = 0
    while seen < LOOKS:
        seen += os.eventfd_read(looks)
    os.kill(run.program, signal.SIGUSR1)


def await_plan(run):
    line = next(line for line in run.log if "would move" in line)
    os.kill(run.program, signal.SIGUSR1)
    return line


def kill_balancer(run):
    await_move()
    os.kill(run.balancer, signal.SIGKILL)
    time.sleep(1)  # a program that has lost its translator dies within 0.2 s of needing it
    with contextlib.suppress(ProcessLookupError):  # the move was over; its ending will tell
        os.kill(run.program, signal.SIGUSR1)


def kill_program(run):
    await_move()
    os.kill(run.program, signal.SIGKILL)


looks = os.eventfd(0)
Bursts.take = counting(Bursts.take)
results = {"sorts": sorts_rightly()}

run = Run(["good", "bound", "huge", "bad", "bad"])
results |= {kind: run.round(watch_awhile) for kind in ("good", "bound")}
results |= {kind: run.round() for kind in ("huge", "bad")}
results["program killed"] = run.round(kill_program) | run.finish()
run = Run(["bad"])
results["balancer killed"] = run.round(kill_balancer) | run.finish()
run = Run(["bad"], "--dry-run")
results["dry"] = run.round(await_plan) | run.finish()
Path("results.json").write_text(json.dumps(results, indent=2))
