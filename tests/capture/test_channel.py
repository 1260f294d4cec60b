"""Only the program that whymiss has started can reach its shared memory."""

import contextlib
import os
import socket
from pathlib import Path

import pytest
from driver import TIMEOUT, TWO_LEVEL, run_command, started, totals

from whymiss.capture.layout import Hello

NOBODY = 65534


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of the socket of a run, which must end well whatever has called meanwhile."""
    profile = tmp_path_factory.mktemp("channel") / "out"
    with started(run_command(profile, ["cat"], TWO_LEVEL), bufsize=0) as whymiss:
        whymiss.stdin.write(b"begun\n")
        assert whymiss.stdout.readline() == b"begun\n"
        own = {os.readlink(each) for each in Path(f"/proc/{whymiss.pid}/fd").iterdir()}
        sockets = map(str.split, Path("/proc/net/unix").read_text(errors="replace").splitlines())
        [name] = {each[7] for each in sockets if f"socket:[{each[6]}]" in own and each[7:]}
        yield name.replace("@", "\0")
        assert whymiss.communicate(b"ended\n", TIMEOUT)[0] == b"ended\n"
    assert whymiss.returncode == 0 and totals(profile, "loads")


def connection_to(address):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(TIMEOUT)
    connection.connect(address)
    return connection


@contextlib.contextmanager
def as_nobody():
    if os.geteuid():
        pytest.skip("only root can be two users")
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def test_a_hello_without_the_secret_gets_nothing(address):
    with connection_to(address) as connection:
        connection.send(bytes(Hello()))
        assert socket.recv_fds(connection, 1, 2)[:2] == (b"", [])


def test_another_user_is_not_even_waited_for(address):
    with as_nobody(), connection_to(address) as connection:
        assert socket.recv_fds(connection, 1, 2)[:2] == (b"", [])
