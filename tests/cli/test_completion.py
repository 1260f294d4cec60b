"""Each shell is given the script, and asked to complete."""

import os
import pty
import re
import select
import subprocess

import pytest
from driver import TIMEOUT, execute, started, whymiss
from toolchain import need

COMPLETIONS = {
    "di": "diff",
    "machine cal": "machine calibrate",
    "diff a b --fail": "diff a b --fail-over",
    "diff a b --format mark": "diff a b --format markdown",
    "report solver.1": "report solver.1.whymiss",
    "run --machine big": "run --machine big.toml",
    "run -- ./pro": "run -- ./program",
    "run -- ./program in": "run -- ./program input.dat",
}
INTERACTIVE = {
    "bash": (["bash", "--norc", "-i"], "source ./script"),
    "zsh": (["zsh", "-f", "-i"], "autoload compinit; compinit -u -D; source ./script"),
    "zsh, by fpath": (["zsh", "-f", "-i"], "fpath+=$PWD; autoload compinit; compinit -u -D"),
}


def prepare(directory, shell):
    need(shell)
    script = whymiss("completion", shell).stdout
    for name in "script", "_whymiss":
        (directory / name).write_text(script)
    (directory / "solver.1.whymiss").mkdir()
    for name in "big.toml", "program", "input.dat":
        (directory / name).touch(0o755)
    return {"PATH": os.environ["PATH"], "HOME": str(directory), "TERM": "dumb"}


@pytest.mark.parametrize("way", INTERACTIVE)
def test_tab_completes(tmp_path, way):
    command, setup = INTERACTIVE[way]
    environment = prepare(tmp_path, command[0])
    ours, theirs = pty.openpty()
    seen = ""

    def enter(line):
        """Returns the arguments that the stand-in for whymiss got."""
        nonlocal seen
        os.write(ours, f"{line}\n".encode())
        while not (answer := re.search(r"got<(.*)>.*ready>", seen, re.DOTALL)):
            assert select.select([ours], [], [], TIMEOUT)[0], seen
            seen += os.read(ours, 4096).decode()
        seen = ""
        return answer[1].rstrip("/")

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with started(command, cwd=tmp_path, env=environment | {"PS1": "ready> "}, **streams):
        enter(f"""{setup}; whymiss() {{ echo got"<$*>"; }}; whymiss""")
        assert {typed: enter(f"whymiss {typed}\t") for typed in COMPLETIONS} == COMPLETIONS
    os.close(ours)
    os.close(theirs)


def test_fish_completes(tmp_path):
    environment = prepare(tmp_path, "fish")
    for typed, whole in COMPLETIONS.items():
        script = f"function whymiss; end; source ./script; complete -C 'whymiss {typed}'"
        command = ["fish", "--no-config", "-c", script]
        result = execute(command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL)
        offered = [line.split("\t")[0].rstrip("/") for line in result.stdout.splitlines()]
        assert offered == [whole.split()[-1]], typed
