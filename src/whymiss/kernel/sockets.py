"""Who is at the other end of a Unix socket."""

import socket
import struct

_CREDENTIALS = struct.Struct("iII")  # struct ucred


def peer_of(connection: socket.socket) -> tuple[int, int]:
    """Its process and user."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, user, _ = _CREDENTIALS.unpack(credentials)
    return pid, user
