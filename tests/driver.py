"""Drives the real command line, as a user would."""

import contextlib
import json
import os
import signal
import subprocess
import sys

WHYMISS = [sys.executable, "-m", "whymiss"]
TIMEOUT = 180  # seconds; only there to turn a hang into a failure


@contextlib.contextmanager
def started(command, **options):
    """Starts a command in a process group of its own, and leaves nothing of it running."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    arguments = [str(word) for word in command]
    with subprocess.Popen(arguments, start_new_session=True, **pipes | options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def execute(command, *, input=None, text=True, timeout=TIMEOUT, **options):
    """Runs any command to its end. Death by a signal gives 128 + its number, as in a shell."""
    with started(command, text=text, **options) as process:
        stdout, stderr = process.communicate(input, timeout)
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def whymiss(*arguments, **options):
    return execute([*WHYMISS, *arguments], **options)


def run_command(profile, command, machine=None):
    """The words of `whymiss run`."""
    choice = ["--machine", machine] if machine else []
    return [*WHYMISS, "run", "-o", profile, *choice, "--", *command]


def run(profile, command, machine=None, **options):
    """Profiles a command and returns the finished process, whatever its status."""
    return execute(run_command(profile, command, machine), **options)


def query(profile, sql):
    """The rows of a query, as dictionaries."""
    result = whymiss("query", profile, sql, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
