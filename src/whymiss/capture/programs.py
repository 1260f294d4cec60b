"""Tells which programs can be followed, before they start."""

import os
import shutil
import stat
from typing import TYPE_CHECKING, NamedTuple

from whymiss.errors import WhymissError

if TYPE_CHECKING:
    from whymiss.symbols.elf import Elf

ELF_MAGIC = b"\x7fELF"
ELF_CLASS_32 = b"\x01"
LINE_LIMIT = 256  # what the kernel reads of a script's first line
SCRIPT_NESTING_LIMIT = 5
GO_SECTIONS = (".go.buildinfo", ".note.go.buildid", ".gopclntab")
SHELL = "/bin/sh"


class Obstacle(NamedTuple):
    cause: str
    remedy: str


UNREADABLE = Obstacle("is not readable", "give it read permission")
PRIVILEGED = Obstacle(
    "is setuid, setgid or has file capabilities", "profile a copy without those privileges"
)
NARROW = Obstacle("is a 32-bit program", "build it for 64-bit x86")
FOREIGN = Obstacle("is for another architecture or system", "build it for x86-64 Linux")
GO = Obstacle("is a Go program, whose runtime cannot be followed", "profile it with pprof")
JVM = Obstacle("starts a JVM, which cannot be followed", "profile it with a Java profiler")
NO_ENTRY = Obstacle("has no entry point", "link it into a program")
DEBUGGED = Obstacle("is under a debugger or tracer", "profile it on its own")
SANITIZED = Obstacle("uses AddressSanitizer", "build it without -fsanitize=address")


class NotFoundError(WhymissError):
    exit_status = 127  # as in a shell


class NotExecutableError(WhymissError):
    exit_status = 126


def check_command(command: list[str]) -> tuple[str, list[str]]:
    """The file to execute and its arguments. Raises the reason if it cannot be profiled."""
    name = command[0]
    path = shutil.which(name) or _refuse_to_run(name)
    culprit, obstacle = find_obstacle(path)
    if obstacle:
        subject = name if culprit == path else f"The interpreter of {name}, {culprit},"
        raise WhymissError(f"{subject} {obstacle.cause}; {obstacle.remedy}.")
    if not os.path.exists(culprit):
        raise NotFoundError(
            f"{name} needs {culprit!r}, which does not exist; check its first line."
        )
    return resolve_command(command)


def resolve_command(command: list[str]) -> tuple[str, list[str]]:
    """The file to execute and its arguments, as shells and execvp find them."""
    path = shutil.which(command[0]) or _refuse_to_run(command[0])
    if os.access(path, os.R_OK) and not _head(path).startswith((ELF_MAGIC, b"#!")):
        return SHELL, [SHELL, path, *command[1:]]
    return path, command


def _refuse_to_run(name: str) -> str:
    if os.sep in name and os.path.isdir(name):
        raise NotExecutableError(f"{name} is a directory; name the program inside it.")
    if os.sep in name and os.path.exists(name):
        raise NotExecutableError(f"{name} is not executable; give it permission with chmod +x.")
    if os.path.isfile(name):
        raise NotFoundError(f"{name} was not found on PATH; write ./{name} for the file here.")
    raise NotFoundError(f"{name or 'The program'} was not found; check its name and PATH.")


def find_obstacle(path: str) -> tuple[str, Obstacle | None]:
    """The program that would really run, behind any scripts, and why it cannot be followed."""
    for _ in range(SCRIPT_NESTING_LIMIT):
        if not is_runnable(path):  # exec will fail
            break
        if not os.access(path, os.R_OK):
            return path, UNREADABLE
        head = _head(path)
        if not head.startswith(b"#!"):
            return path, _binary_obstacle(path, head)
        words = head[2:].partition(b"\n")[0].replace(b"\t", b" ").strip(b" ")
        path = os.fsdecode(words.partition(b" ")[0].partition(b"\0")[0])
    return path, None


def needs_loading(program: str) -> bool:
    """Whether it starts without glibc's loader. For what find_obstacle found no fault with."""
    if not is_runnable(program) or not _head(program).startswith(ELF_MAGIC):
        return False
    from whymiss.symbols.elf import load_elf

    loader = load_elf(program).interpreter
    return not loader or ("musl" in os.path.basename(loader) and is_runnable(loader))


def is_runnable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _head(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(LINE_LIMIT)


def _binary_obstacle(path: str, head: bytes) -> Obstacle | None:
    if not head.startswith(ELF_MAGIC):
        return FOREIGN if b"\0" in head else None
    if _is_privileged(path):
        return PRIVILEGED
    if head.startswith(ELF_MAGIC + ELF_CLASS_32):
        return NARROW
    from whymiss.symbols.elf import load_elf  # with NumPy, which a native run need not wait for

    try:
        return _elf_obstacle(load_elf(path))
    except WhymissError:
        return FOREIGN


def _is_privileged(path: str) -> bool:
    """The loader ignores LD_PRELOAD in such programs."""
    if os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID):
        return True
    try:
        return bool(os.getxattr(path, "security.capability"))
    except OSError:
        return False


def _elf_obstacle(elf: "Elf") -> Obstacle | None:
    if any(map(elf.has_section, GO_SECTIONS)):
        return GO
    if not any(s.address <= elf.entry < s.address + s.file_size for s in elf.segments):
        return NO_ENTRY
    linked = elf.linked_names
    if b"\0libjli.so" in linked or b"\0libjvm.so" in linked:
        return JVM
    return SANITIZED if b"\0libasan.so" in linked else None
