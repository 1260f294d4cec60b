"""Starts the server, in a process of its own so that no client can take the simulator's time."""

import contextlib
import os
import secrets
import socket
import stat
import subprocess
import sys
from collections.abc import Callable

from whymiss.errors import WhymissError
from whymiss.monitor.board import Board
from whymiss.text import path_word

LOOPBACK = "127.0.0.1"
_STDERR = 2


class Host:
    def __init__(self, board: Board, port: int, tell: Callable[[str], None]) -> None:
        self._board, self._tell = board, tell
        self._log = board.path / "server.log"
        self._has_failed = False
        token = secrets.token_urlsafe(24)
        with _listen(port) as listener, self._log.open("wb") as log:
            port = listener.getsockname()[1]
            arguments = board.path, str(board.size), str(listener.fileno())
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "whymiss.monitor.server", *arguments],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                bufsize=0,
                stdin=subprocess.PIPE,  # brings the token, and by its end says that we have gone
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # Ctrl-C is for the program
            )
        assert self._process.stdin
        self._process.stdin.write(f"{token}\n".encode())
        link = f"http://{LOOPBACK}:{port}/{token}/"
        file = path_word(board.write_link(link))
        if _is_private(_STDERR):
            tell(f"Live at {link}")
        tell(f"Live on port {port} of {os.uname().nodename}; the link is in {file}")

    def check(self) -> None:
        if self._has_failed or self._process.poll() is None:
            return
        self._has_failed = True
        cause = f"status {self._process.returncode}"
        with contextlib.suppress(OSError, IndexError):
            self._board.order_pause(False)
            cause = self._log.read_text(errors="replace").splitlines()[-1]
        self._tell(f"The live server has stopped ({cause}); the run goes on, and is measured.")

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise WhymissError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}; "
            "choose another --port, or leave it out to get a free one."
        ) from None


def _is_private(descriptor: int) -> bool:
    """A pipe is not: mpirun and batch systems copy theirs to logs that anyone can read."""
    try:
        mode = os.fstat(descriptor).st_mode
    except OSError:
        return False
    return os.isatty(descriptor) or (stat.S_ISREG(mode) and not mode & 0o044)
