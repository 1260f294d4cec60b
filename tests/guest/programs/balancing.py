"""Runs `whymiss balance` on misplaced.c in several ways, and writes what came of each as JSON.

Each run is a fork of this process, which spares it the imports that take so long under emulation.
"""

import json
import os
import re
import select
import signal
import sys
import time
from pathlib import Path

import whymiss.cli
import whymiss.cli.console
import whymiss.placement.live
import whymiss.placement.sources.blindness
import whymiss.placement.sources.bursts
import whymiss.report.moves

PATIENCE = "90"  # seconds; a program ends sooner, once its pages are local
ENOUGH_LOOKS = 12


def start(*words):
    """Returns whymiss's process id, and the program's output and whymiss's as files."""
    pipes = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        for number, (_, writer) in enumerate(pipes, 1):
            os.dup2(writer, number)
        sys.argv = ["whymiss", "balance", "--interval", "0.3", *words]
        try:
            whymiss.cli.main()
        except SystemExit as exit:
            os._exit(exit.code)
    for _, writer in pipes:
        os.close(writer)
    return pid, *(open(reader) for reader, _ in pipes)  # noqa: SIM115


def finish(pid, output, log):
    ending, text = output.read().split(), log.read()
    return {
        "ending": ending,
        "log": text,
        "status": os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]),
    }


def migrated():
    return int(re.search(r"pgmigrate_success (\d+)", Path("/proc/vmstat").read_text())[1])


def run(kind, *options, act=lambda balancer, program, log: None, mebibytes=16):
    before = migrated()
    pid, output, log = start(*options, "--", "./misplaced", kind, str(mebibytes), PATIENCE)
    seen = act(pid, int(output.readline()), log)
    return finish(pid, output, log) | {"migrated": migrated() - before, "seen": seen}


def await_move(program):
    before, ended = migrated(), os.pidfd_open(program)
    while migrated() == before and not select.select([ended], [], [], 0.002)[0]:
        continue


def watch_awhile(balancer, program, log):
    time.sleep(0.3 * ENOUGH_LOOKS)
    os.kill(program, signal.SIGUSR1)


def await_plan(balancer, program, log):
    line = next(line for line in log if "would move" in line)
    os.kill(program, signal.SIGUSR1)
    return line


def kill_balancer(balancer, program, log):
    await_move(program)
    os.kill(balancer, signal.SIGKILL)
    time.sleep(1)  # a program finds out within 0.2 s if it has lost its translator
    os.kill(program, signal.SIGUSR1)


def kill_program(balancer, program, log):
    await_move(program)
    os.kill(program, signal.SIGKILL)


results = {
    "bad": run("bad"),
    "good": run("good", act=watch_awhile),
    "bound": run("bound", act=watch_awhile),
    "huge": run("huge"),
    "dry": run("bad", "--dry-run", act=await_plan),
    "balancer killed": run("bad", act=kill_balancer, mebibytes=48),
    "program killed": run("bad", act=kill_program, mebibytes=48),
}
Path("results.json").write_text(json.dumps(results, indent=2))
