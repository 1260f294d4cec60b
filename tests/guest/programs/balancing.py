"""Runs `whymiss balance` on misplaced.c in several ways, and writes what came of each as JSON.

Each run is a fork of this process, which spares it the imports that take so long under emulation.
"""

import contextlib
import json
import mmap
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
from whymiss.kernel import pages
from whymiss.placement.sources.bursts import Bursts

PATIENCE = "150"  # seconds; a round ends sooner, once its pages are local
LOOKS = 10  # twice as many as it takes to move pages
POLL = 0.002
MISPLACED = "./misplaced", "16", PATIENCE
MOVING_CPU = 1  # on which the program has no thread
BEGUN = 64  # pages of a move
CGROUPS = Path("/sys/fs/cgroup")


class Run:
    """One balancer, and the rounds of the program that it has started."""

    def __init__(self, command, *options):
        pipes = os.pipe(), os.pipe()
        self.balancer = os.fork()
        if not self.balancer:
            for number, (_, writer) in enumerate(pipes, 1):
                os.dup2(writer, number)
            os.sched_setaffinity(0, {0, 1})  # so the program's globals start on its first node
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
    """By system calls; the count in /proc/vmstat has those of compaction too."""
    trace = Path("/sys/kernel/tracing/trace").read_text()
    return sum(map(int, re.findall(r"nr_succeeded=(\d+) .* reason=syscall", trace)))


def allocations():
    """On node 1. Unlike the count of migrations, this rises while a move is under way."""
    return int(Path("/sys/devices/system/node/node1/numastat").read_text().split()[1])


def announcing(call):
    """While it is in move_pages, `moving` holds the allocations before that."""

    def announced(pid, addresses, nodes):
        if nodes is None:
            return call(pid, addresses, nodes)
        os.sched_setaffinity(0, {MOVING_CPU})
        moving[0] = allocations()
        try:
            return call(pid, addresses, nodes)
        finally:
            moving[0] = 0

    return announced


def kill_in_mid_move(pid):
    """It looks from the mover's own CPU, so that no stall of the host's lets a move slip by."""
    cpus, deadline = os.sched_getaffinity(0), time.monotonic() + int(PATIENCE)
    os.sched_setaffinity(0, {MOVING_CPU})
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    while not 0 < moving[0] < allocations() - BEGUN and time.monotonic() < deadline:
        time.sleep(POLL)
    os.kill(pid, signal.SIGKILL)
    landed = moving[0] > 0
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    os.sched_setaffinity(0, cpus)
    return landed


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
    landed = kill_in_mid_move(run.balancer)
    time.sleep(1)  # a program that has lost its translator dies within 0.2 s of needing it
    with contextlib.suppress(ProcessLookupError):  # the move was over; its ending will tell
        os.kill(run.program, signal.SIGUSR1)
    return landed


def kill_program(run):
    return kill_in_mid_move(run.program)


def wander(run):
    """In a cpuset with a CPU of each node and the memory of node 0, where Linux moves no thread."""
    program, cpuset = int(run.output.readline()), CGROUPS / "wanderer"
    (CGROUPS / "cgroup.subtree_control").write_text("+cpuset")
    cpuset.mkdir()
    for name, setting in ("cpus", "1,3"), ("mems", "0"), ("cpus.partition", "isolated"):
        (cpuset / f"cpuset.{name}").write_text(setting)
    (cpuset / "cgroup.procs").write_text(str(program))
    os.kill(program, signal.SIGUSR1)
    line = next(line for line in run.log if " moved " in line)
    pinned = os.sched_getaffinity(program)
    os.kill(run.balancer, signal.SIGKILL)
    deadline = time.monotonic() + int(PATIENCE)
    while (restored := os.sched_getaffinity(program)) == pinned and time.monotonic() < deadline:
        time.sleep(POLL)
    os.kill(program, signal.SIGKILL)
    (cpuset / "cpuset.cpus.partition").write_text("member")
    print(f"{time.monotonic():.0f} s: {line}", flush=True)
    return {"seen": line, "pinned": sorted(pinned), "restored": sorted(restored)}


looks, moving = os.eventfd(0), memoryview(mmap.mmap(-1, 8)).cast("q")
Bursts.take, pages._call = counting(Bursts.take), announcing(pages._call)
results = {"sorts": sorts_rightly()}

run = Run([*MISPLACED, "good", "bound", "huge", "bad", "bad"])
results |= {kind: run.round(watch_awhile) for kind in ("good", "bound")}
results |= {kind: run.round() for kind in ("huge", "bad")}
results["program killed"] = run.round(kill_program) | run.finish()
run = Run([*MISPLACED, "bad"])
results["balancer killed"] = run.round(kill_balancer) | run.finish()
run = Run([*MISPLACED, "bad"], "--dry-run")
results["dry"] = run.round(await_plan) | run.finish()
run = Run(["./wanderer"])
results["cpuset"] = wander(run) | run.finish()
Path("results.json").write_text(json.dumps(results, indent=2))
