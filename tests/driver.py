"""Drives the real command line, as a user would."""

import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from unittest import mock

import forkserver
import pytest
from toolchain import EXAMPLES

from whymiss import run as run_by_api
from whymiss.cli import status_of

WHYMISS = [sys.executable, "-m", "whymiss"]
TIMEOUT = 180  # seconds; only there to turn a hang into a failure
UNSUPPORTED = 77  # the status of a test program that this CPU cannot run
TWO_LEVEL = EXAMPLES / "machines" / "two-level.toml"
TWO_SOCKET = EXAMPLES / "machines" / "two-socket.toml"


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
    return _completed(process.args, process.returncode, stdout, stderr)


def _completed(words, status, stdout, stderr):
    return subprocess.CompletedProcess(
        words, status if status >= 0 else 128 - status, stdout, stderr
    )


def whymiss(*arguments, **options):
    """As execute(), but forked from a warm process if that can be set up in the same way."""
    is_usual = options.keys() <= {"input", "text", "timeout", "cwd", "env"}
    if is_usual and forkserver.can_fork(options.get("env") or os.environ):
        return _forked(list(map(str, arguments)), **options)
    return execute([*WHYMISS, *arguments], **options)


def _forked(words, *, input=None, text=True, timeout=TIMEOUT, cwd=None, env=None):
    data = input.encode() if input and text else input or b""
    status, *outputs = forkserver.run_forked(words, data, cwd or ".", env or os.environ, timeout)
    if text:
        outputs = [io.TextIOWrapper(io.BytesIO(each)).read() for each in outputs]
    return _completed([*WHYMISS, *words], status, *outputs)


def in_process(*arguments):
    """As whymiss(), without the start-up. For commands that start no program."""
    words = list(map(str, arguments))
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with mock.patch.multiple(sys, stdout=stdout, stderr=stderr):
        status = status_of(words)
    texts = (stream.buffer.getvalue().decode() for stream in (stdout, stderr))
    return subprocess.CompletedProcess(words, status, *texts)


def run_command(profile, command, machine=None):
    """The words of `whymiss run`."""
    choice = ["--machine", machine] if machine else []
    return [*WHYMISS, "run", "-o", profile, *choice, "--", *command]


def run(profile, command, machine=None, **options):
    """Profiles a command and returns the finished process, whatever its status."""
    return whymiss(*run_command(profile, command, machine)[len(WHYMISS) :], **options)


def query(profile, sql):
    """The rows that `query --format json` prints."""
    result = in_process("query", profile, sql, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def totals(profile, *columns, by="object"):
    """Sums of columns of the `costs` view: a tuple for each value of `by`."""
    sums = ", ".join(f"sum({column})::BIGINT AS {column}" for column in columns)
    rows = query(profile, f"SELECT {by} AS key, {sums} FROM costs GROUP BY ALL")
    return {row["key"]: tuple(row[column] for column in columns) for row in rows}


def run_like_native(profile, command, machine=None, **options):
    """Profiles a command, and holds its output and status equal to those of a native run."""
    native = execute(command, **options)
    if native.returncode == UNSUPPORTED:
        pytest.skip("this CPU lacks the instructions")
    result = run(profile, command, machine, **options)
    assert result.returncode == native.returncode, result.stderr
    assert result.stdout == native.stdout, result.stderr
    return result


def run_here_like_native(profile, command, machine=None, **options):
    """As run_like_native(), by the API, which spares the start-up. Its own text is left out."""
    native = execute(command)
    with _captured(1) as stdout, _captured(2) as stderr:
        run_by_api(command, machine=machine, output=profile, **options)
    [ending] = query(profile, "SELECT exit_status FROM runs")
    texts = stdout.getvalue(), stderr.getvalue()
    result = subprocess.CompletedProcess(command, ending["exit_status"], *texts)
    assert (result.returncode, result.stdout) == (native.returncode, native.stdout), result.stderr
    return result


@contextlib.contextmanager
def _captured(descriptor):
    text, saved = io.StringIO(), os.dup(descriptor)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), descriptor)
        try:
            yield text
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)
        file.seek(0)
        text.write(file.read())


def assert_expected_accesses(profile, stderr):
    """Holds a profile equal to what the program said of itself (see capture/programs/hazard.h)."""
    expected = {}
    for name, loads, stores in re.findall(r"expect (\w+): (\d+) loads, (\d+) stores", stderr):
        so_far = expected.get(name, (0, 0))
        expected[name] = so_far[0] + int(loads), so_far[1] + int(stores)
    assert expected, stderr
    seen = totals(profile, "loads", "stores")
    assert {name: seen.get(name, (0, 0)) for name in expected} == expected


def record(trace, command, *choices, **options):
    """Records a command and returns the finished process, whatever its status."""
    return whymiss("record", "-o", trace, *choices, "--", *command, **options)


def replay(trace, profile, *choices):
    """Returns the profile of a successful replay."""
    result = whymiss("replay", trace, "-o", profile, *choices)
    assert result.returncode == 0, result.stderr
    return profile
