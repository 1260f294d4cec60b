"""Starts the first process, with the runtime in it."""

import contextlib
import ctypes
import os
import resource
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whymiss.capture.layout import ARENA_SIZE, PROGRAM_VARIABLE, SESSION_VARIABLE, Ticket
from whymiss.capture.programs import find_obstacle, needs_loading
from whymiss.capture.shared_memory import SharedFile, libc
from whymiss.errors import WhymissError
from whymiss.kernel.descriptors import given_descriptors

if TYPE_CHECKING:
    import subprocess

ADDR_NO_RANDOMIZE = 0x0040000
QUERY_PERSONALITY = 0xFFFFFFFF
PR_SET_CHILD_SUBREAPER, PR_GET_CHILD_SUBREAPER = 36, 37
PRELOAD_SEPARATORS = frozenset(" :$")  # the loader has no way to quote them


@contextlib.contextmanager
def preloadable_runtime(module: str = "whymiss.capture._runtime") -> Iterator[str]:
    spec = find_spec(module)
    if not spec or not spec.origin:
        raise WhymissError("The runtime library is missing; install whymiss again.")
    with preloadable(spec.origin) as path:
        yield path


@contextlib.contextmanager
def preloadable(path: str) -> Iterator[str]:
    if PRELOAD_SEPARATORS.isdisjoint(path):
        yield path
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="whymiss-") as directory:
        os.symlink(path, link := os.path.join(directory, "library.so"))
        yield link


@contextlib.contextmanager
def executable_copy(runtime: str) -> Iterator[SharedFile | None]:
    """For starting static programs, if an installer has dropped the runtime's execute bit."""
    if os.access(runtime, os.X_OK):
        yield None
        return
    code = Path(runtime).read_bytes()
    with contextlib.closing(SharedFile("whymiss-runtime", len(code))) as copy:
        copy.view[:] = code
        yield copy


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


def check_limits() -> None:
    """Arenas are sparse, but these limits count their whole size. whymiss maps several."""
    for limit, option, needed in (
        (resource.RLIMIT_AS, "-v", 3 * ARENA_SIZE),
        (resource.RLIMIT_FSIZE, "-f", ARENA_SIZE),
    ):
        if 0 <= resource.getrlimit(limit)[0] < needed:
            raise WhymissError(
                f"`ulimit {option}` leaves no room for whymiss's sparse shared memory; "
                f"raise it to {-(-needed >> 30)} GiB or more."
            )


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


def environment_with(
    variables: Mapping[str, str], preload: str | None = None
) -> dict[bytes, bytes]:
    """Ours as we were given it, with additions."""
    environment = _without_locale_coercion(dict(os.environb))
    environment |= {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
    if preload:
        preloads = filter(None, [os.fsencode(preload), environment.get(b"LD_PRELOAD")])
        environment[b"LD_PRELOAD"] = b":".join(preloads)
    return environment


def _without_locale_coercion(environment: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Python sets LC_CTYPE for itself when it starts in the C locale (PEP 538)."""
    if environment.get(b"LC_CTYPE") == b"C.UTF-8":
        with open("/proc/self/environ", "rb") as file:
            at_start = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
        if b"LC_CTYPE" in at_start:
            environment[b"LC_CTYPE"] = at_start[b"LC_CTYPE"]
        else:
            del environment[b"LC_CTYPE"]
    return environment
