"""Waits for processes to say hello and to end, while the main thread simulates."""

import contextlib
import errno
import hmac
import os
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from whymiss.capture.layout import Hello, Ticket
from whymiss.kernel.files import read_parent
from whymiss.kernel.pidfd import open_pidfd, send_signal
from whymiss.kernel.sockets import peer_of

RETRY_DELAY = 0.01  # seconds


class Arrival(NamedTuple):
    pid: int
    hello: Hello
    connection: socket.socket


class Departure(NamedTuple):
    pid: int


def _random_digits(count: int) -> bytes:
    return os.urandom(count // 2).hex().encode()


def _is_stranger(pid: int, user: int) -> bool:
    """A program that root starts may change its user, but it stays our descendant."""
    if user == os.geteuid():
        return False
    with contextlib.suppress(OSError):
        while pid and pid != os.getpid():
            pid = read_parent(pid)
    return pid != os.getpid()


class Listener:
    """Any user can connect to an abstract socket, so a hello must carry the ticket's secret.

    Strangers are not even waited for, or their silence could use up our descriptors.
    """

    def __init__(self, notify: Callable[[], None]) -> None:
        self.ticket = Ticket(
            _random_digits(Ticket.socket.size),
            _random_digits(Ticket.secret.size),
            b"%08x" % os.geteuid(),
        )
        self.events: deque[Arrival | Departure] = deque()
        self.watched: dict[int, int] = {}  # each living process's descriptor, by its id
        self._notify = notify
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.bind(b"\0" + self.ticket.socket)
        self._socket.listen(socket.SOMAXCONN)
        self._selector = selectors.EpollSelector()  # the one kind that may change during a wait
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            if isinstance(key.fileobj, socket.socket):
                key.fileobj.close()
        self._selector.close()
        for pid in list(self.watched):
            self.forget(pid)

    def watch(self, pid: int) -> None:
        """A Departure will follow, unless the process has ended and been reaped already."""
        if pid not in self.watched:
            with contextlib.suppress(ProcessLookupError):
                self.watched[pid] = open_pidfd(pid)
                self._selector.register(self.watched[pid], selectors.EVENT_READ, pid)

    def forget(self, pid: int) -> None:
        os.close(self.watched.pop(pid))

    def send_signal(self, pid: int, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError, KeyError):
            send_signal(self.watched[pid], pid, number)

    def _listen(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.fileobj is self._socket:
                    if not self._accept():
                        return
                    continue
                self._selector.unregister(key.fileobj)
                if isinstance(key.fileobj, socket.socket):
                    self._read_hello(key.fileobj)
                else:
                    self._post(Departure(key.data))

    def _accept(self) -> bool:
        try:
            connection, _ = self._socket.accept()
        except OSError as error:
            if error.errno == errno.EINVAL:  # shut down
                return False
            time.sleep(RETRY_DELAY)  # out of descriptors, until some process ends
            return True
        if _is_stranger(*peer_of(connection)):
            connection.close()
        else:
            self._selector.register(connection, selectors.EVENT_READ)
        return True

    def _read_hello(self, connection: socket.socket) -> None:
        hello = Hello()
        with contextlib.suppress(OSError):
            connection.recv_into(hello)
        if not hmac.compare_digest(hello.secret, self.ticket.secret):
            connection.close()
            return
        self._post(Arrival(peer_of(connection)[0], hello, connection))

    def _post(self, event: Arrival | Departure) -> None:
        self.events.append(event)
        self._notify()
