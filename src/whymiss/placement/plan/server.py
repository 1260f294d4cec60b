"""Answers the questions of the preloaded library, while the program waits."""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator

from whymiss.interpose.orders import Answer, Mention
from whymiss.kernel.sockets import peer_of
from whymiss.placement.plan.description import PAGE
from whymiss.placement.plan.matching import Frame, Matcher

_PATIENCE = 10  # seconds, for a process that was stopped in mid-question


class Server:
    def __init__(self, name: bytes, matcher: Matcher) -> None:
        self._matcher = matcher
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._name = b"\0" + name
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self.fault: Exception | None = None
        self.tiny: set[int] = set()  # the rules of static variables that hold no whole page
        self.with_statics: set[int] = set()

    def start(self) -> None:
        """After the fork, lest the child keep the socket open."""
        self._socket.bind(self._name)
        self._socket.listen(socket.SOMAXCONN)
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()
        self._socket.close()

    def _serve(self) -> None:
        # Should we fail, the program must not wait for ever.
        with self._socket, contextlib.suppress(OSError):
            while True:
                with self._socket.accept()[0] as connection:
                    try:
                        self._converse(connection)
                    except OSError:  # it has ended
                        pass
                    except Exception as error:  # the program matters more than its plan
                        self.fault = error

    def _converse(self, connection: socket.socket) -> None:
        pid, uid = peer_of(connection)
        if uid != os.geteuid():
            return
        connection.settimeout(_PATIENCE)
        size, mentions = len(bytes(Mention())), []
        while packet := connection.recv(size):
            mentions.append(Mention.from_buffer_copy(packet.ljust(size, b"\0")))
        mentions.sort(key=lambda mention: mention.depth)
        connection.settimeout(None)
        if any(mention.address for mention in mentions):
            frames = [Frame(_path(pid, each), each.address - each.bias) for each in mentions]
            rule = self._matcher.heap(frames)
            connection.send(Answer(0 if rule is None else rule + 1), socket.MSG_NOSIGNAL)
            return
        for answer in [each for module in mentions for each in self._statics(pid, module)]:
            connection.send(answer, socket.MSG_NOSIGNAL)

    def _statics(self, pid: int, module: Mention) -> Iterator[Answer]:
        """Only the pages that a variable has to itself."""
        for rule, span in self._matcher.statics(_path(pid, module)):
            start = (module.bias + span.start + PAGE - 1) & -PAGE
            end = (module.bias + span.stop) & -PAGE
            if start >= end:
                self.tiny.add(rule)
                continue
            self.with_statics.add(rule)
            from whymiss.capture.memory import ProcessMemory

            with contextlib.closing(ProcessMemory(pid)) as memory:
                [first] = (each for each in memory.mappings() if each.start <= start < each.end)
            from_file = min(first.end, end) - start if first.path.startswith("/") else 0
            yield Answer(rule + 1, first.protection, start, end - start, from_file)


def _path(pid: int, module: Mention) -> str:
    name = os.fsdecode(module.path)
    return os.path.realpath(os.path.join(f"/proc/{pid}/cwd", name) if name else f"/proc/{pid}/exe")
