"""Why the kernel refused an event, and what would change its mind."""

import errno
from pathlib import Path

from whymiss.errors import WhymissError
from whymiss.sampling.abi import Attr, Field
from whymiss.sampling.system import ROOT, setting

PARANOID = "kernel.perf_event_paranoid"


class Refusal(WhymissError):
    def __init__(self, cause: str, remedy: str, command: str | None = None) -> None:
        """The command, if there is one, ends the remedy."""
        super().__init__(f"{cause}; {remedy}{f' `{command}`' if command else ''}.")
        self.cause, self.remedy, self.command = cause, remedy, command


def sysctl(name: str, value: int) -> str:
    return f"sudo sysctl {name}={value}"


def refusal(error: OSError, name: str, attr: Attr, thread: int, root: Path = ROOT) -> Refusal:
    """The thread is as for `open_event`."""
    if error.errno in (errno.EACCES, errno.EPERM):
        return _forbidden(name, attr, thread, root)
    if error.errno == errno.EMFILE:
        cause = "Each thread needs a descriptor for each event and CPU, and there are too few"
        return Refusal(cause, "raise their limit with", "sudo prlimit --pid $$ --nofile=1048576")
    if error.errno == errno.ENOSYS:
        return Refusal("This kernel has no perf_event_open", "use one with CONFIG_PERF_EVENTS")
    cause = f"The kernel does not offer {name} as it was asked for ({error.strerror})"
    return Refusal(cause, "see what this computer allows with", "whymiss doctor")


def _forbidden(name: str, attr: Attr, thread: int, root: Path) -> Refusal:
    """The levels are those of Documentation/admin-guide/perf-security.rst; Debian adds 3."""
    if thread == -1:
        needed, purpose = 0, " on the whole system"
    elif attr.sample_type & Field.PHYS_ADDR:
        needed, purpose = 1, " with physical addresses"
    elif not attr.exclude_kernel:
        needed, purpose = 1, " with the kernel's own work"
    else:
        needed, purpose = 2, ""
    level = setting(PARANOID, root)
    if level is not None and level > needed:
        cause = f"{PARANOID} is {level}, which forbids {name}{purpose}"
        return Refusal(cause, "allow it with", sysctl(PARANOID, needed))
    if thread > 0:
        cause = f"Thread {thread} belongs to another user, or may not be traced"
        return Refusal(cause, "run as its owner or as root")
    cause = f"A security policy forbids {name}{purpose}, as a container's does"
    return Refusal(cause, "start the container with", "docker run --cap-add PERFMON")
