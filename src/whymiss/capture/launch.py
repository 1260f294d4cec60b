"""Starts the first process, with the runtime in it."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from whymiss.capture.environment import environment_with
from whymiss.capture.layout import PROGRAM_VARIABLE, SESSION_VARIABLE, Ticket
from whymiss.capture.programs import find_obstacle, needs_loading
from whymiss.capture.shared_memory import SharedFile, libc
from whymiss.errors import WhymissError
from whymiss.kernel.descriptors import given_descriptors

if TYPE_CHECKING:
    import subprocess

ADDR_NO_RANDOMIZE = 0x0040000
QUERY_PERSONALITY = 0xFFFFFFFF
PR_SET_CHILD_SUBREAPER, PR_GET_CHILD_SUBREAPER = 36, 37


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    """Where ptrace is restricted, only the memory of descendants can be read."""
    before = ctypes.c_int()
    libc.prctl(PR_GET_CHILD_SUBREAPER, ctypes.byref(before), 0, 0, 0)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        libc.prctl(PR_SET_CHILD_SUBREAPER, before, 0, 0, 0)


def launch(
    path: str,
    arguments: list[str],
    variables: dict[str, str],
    preloads: list[str],
    copy: SharedFile | None,
    ticket: Ticket,
    notes: set[str],
) -> "subprocess.Popen[bytes]":
    """The runtime is the first of the preloads, and the copy is of it."""
    import subprocess  # a program that runs natively does not wait for it

    personality = libc.personality(QUERY_PERSONALITY)
    if libc.personality(personality | ADDR_NO_RANDOMIZE) < 0:
        notes.add("Address randomisation could not be turned off, so counts may vary between runs.")
    try:
        environment = _environment(variables, " ".join(preloads), ticket)
        with contextlib.ExitStack() as stack:
            if needs_loading(find_obstacle(path)[0]):
                file = stack.enter_context(open(path, "rb")).fileno()
                os.set_inheritable(file, True)
                environment[PROGRAM_VARIABLE] = os.fsencode(f"{file} {path}")
                path = _loader(preloads, copy)
            stack.enter_context(given_descriptors())
            return subprocess.Popen(arguments, executable=path, env=environment, close_fds=False)
    except OSError as error:
        raise WhymissError(
            f"Cannot start {arguments[0]} ({error.strerror}); check that it runs on its own."
        ) from None
    finally:
        libc.personality(personality)


def _loader(preloads: list[str], copy: SharedFile | None) -> str:
    runtime, *replacements = preloads
    if replacements:
        raise WhymissError(
            "--replace needs glibc's loader for its library; link the program dynamically."
        )
    if copy and not os.access(copy.path, os.X_OK):  # as with vm.memfd_noexec
        raise WhymissError(
            f"{os.path.realpath(runtime)} starts static programs, and is not executable; "
            "give it permission with chmod +x."
        )
    return copy.path if copy else runtime


def _environment(variables: dict[str, str], runtime: str, ticket: Ticket) -> dict[Any, bytes]:
    """The runtime removes the last two entries. Their keys are text and the others' bytes, so that
    the program's own LD_PRELOAD stays beside ours."""
    inherited = environment_with(variables)
    preloads = environment_with(variables, runtime)[b"LD_PRELOAD"]
    return {**inherited, "LD_PRELOAD": preloads, SESSION_VARIABLE: bytes(ticket)}
