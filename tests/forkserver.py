"""Runs `python -m whymiss` in forks of a process that has already started up and read libc.

A fork has its own arguments, streams, directory and environment, and exits as any process does. But
all have the server's hash seed and imports; see the marker `fresh`.
"""

import atexit
import contextlib
import gc
import importlib
import os
import pickle
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

MAX_MESSAGE = 1 << 18
PRELOADED = (  # besides what the first run and report import
    *("api.record", "api.replay", "api.sample", "pipeline.record", "pipeline.replay"),
    *("pipeline.native.session", "pipeline.sampled.tables", "symbols.debug_info"),
    *("symbols.process", "cli.console", "report.recorded", "report.sampled.sheet"),
)
# Prefixes of the variables that a process reads only once.
READ_ONCE = "PYTHON", "LANG", "LC_", "LD_", "MALLOC_", "GLIBC_", "TMPDIR", "WHYMISS_DEBUG"


def _read_once(environment):
    return {name: value for name, value in environment.items() if name.startswith(READ_ONCE)}


_ENVIRONMENT = dict(os.environ)
_idle_servers = []
is_allowed = True


def can_fork(environment):
    return is_allowed and _read_once(environment) == _read_once(_ENVIRONMENT)


def run_forked(arguments, input, cwd, environment, timeout):
    """Gives the status, stdout and stderr, and leaves nothing running."""
    server = _idle_servers.pop() if _idle_servers else _start_server()
    (its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr) = (os.pipe() for _ in range(3))
    request = pickle.dumps((arguments, os.path.abspath(cwd), dict(environment)))
    socket.send_fds(server, [request], theirs := (its_stdin, its_stdout, its_stderr))
    for descriptor in theirs:
        os.close(descriptor)
    pid = _receive(server)
    with ThreadPoolExecutor(4) as threads:
        try:
            threads.submit(_write, stdin, input)
            parts = (_receive, server), (_read, stdout), (_read, stderr)
            results = [each.result(timeout) for each in [threads.submit(*each) for each in parts]]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
    _idle_servers.append(server)
    return results


def _start_server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)  # of the kind that forks get
    command, environment = [sys.executable, "-P", __file__], _ENVIRONMENT | {"WHYMISS_CACHE": "off"}
    with theirs:
        process = subprocess.Popen(command, stdin=theirs, env=environment, **pipes)
    atexit.register(process.communicate)
    atexit.register(ours.close)  # which ends it
    assert ours.recv(MAX_MESSAGE), process.stderr.read().decode()
    return ours


def _receive(server):
    return int(server.recv(MAX_MESSAGE))


def _read(descriptor):
    with open(descriptor, "rb") as pipe:
        return pipe.read()


def _write(descriptor, data):
    with contextlib.suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(data)


def _warm_up():
    import whymiss
    from whymiss.cli import process, status_of
    from whymiss.profile import database

    process.import_numpy()
    for name in PRELOADED:
        importlib.import_module(f"whymiss.{name}")
    with tempfile.TemporaryDirectory() as scratch:
        whymiss.run(["sh", "-c", "echo"], output=(profile := f"{scratch}/profile"))
        status_of(["report", profile])
    sys.stdout.flush()
    database._instance.cache_clear()  # which ends its threads
    gc.collect()
    assert len(os.listdir("/proc/self/task")) == 1, "a fork would lack the other threads"
    gc.freeze()  # or each fork would copy the pages of all objects


def _serve():
    """Returns a request in each fork, and never in the server."""
    with socket.socket(fileno=os.dup(0)) as client:
        client.send(b"ready")
        while True:
            request, streams, _, _ = socket.recv_fds(client, MAX_MESSAGE, 3)
            if not request:
                os._exit(0)
            if not (pid := os.fork()):
                os.setsid()
                client.send(b"%d" % os.getpid())
                return pickle.loads(request), streams
            for descriptor in streams:
                os.close(descriptor)
            client.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


if __name__ == "__main__":
    _warm_up()
    (arguments, directory, environment), streams = _serve()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    sys.path.insert(0, directory)
    runpy.run_module("whymiss", run_name="__main__", alter_sys=True)
