"""What mpirun and srun tell each process that they start.

The variables are those of mpirun(1) in Open MPI, of Hydra's proxy in MPICH, and of srun(1).
"""

import os
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from whymiss.errors import WhymissError

MAX_RANKS = 1 << 20
JOB_VARIABLE = "WHYMISS_JOB"
_MAX_ANCESTORS = 32
_TASKS = re.compile(r"([0-9]{1,7})(?:\(x([0-9]{1,7})\))?")

Environment = Mapping[str, str]


class Job(NamedTuple):
    key: str  # the same for all ranks and for no other job; empty if the launcher gives none
    size: int


class Rank(NamedTuple):
    job: Job
    number: int
    on_host: int | None  # how many ranks this computer runs, if the launcher says
    host: str


class _Launcher(NamedTuple):
    rank: str
    size: str
    on_host: str  # empty if there is no such variable
    identity: tuple[str, ...]


_SLURM_STEP = ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT")
# mpirun comes before srun, which it may have used to start one daemon on each computer.
_LAUNCHERS = (
    _Launcher(
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        ("PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports", "SLURM_JOB_ID"),
    ),
    _Launcher("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", _SLURM_STEP),
    # A batch script has SLURM_PROCID and SLURM_NTASKS too, but is not a step.
    _Launcher("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", _SLURM_STEP),
)


def find_rank(environment: Environment = os.environ, proc: Path = Path("/proc")) -> Rank | None:
    """None unless this process is one of several that a launcher started."""
    for launcher in _LAUNCHERS:
        if launcher.rank in environment and launcher.size in environment:
            break
    else:
        return None
    is_mpirun = launcher.on_host in environment
    if "SLURM_PTY_PORT" in environment and not is_mpirun:
        return None  # the shell of `srun --pty`, whose commands only one task runs
    size = _number(environment, launcher.size, 1, MAX_RANKS)
    number = _number(environment, launcher.rank, 0, size - 1)
    if size == 1:
        return None
    if is_mpirun:
        on_host: int | None = _number(environment, launcher.on_host, 1, size)
    else:
        on_host = _slurm_tasks_on_host(environment)
    identity = (
        environment.get(JOB_VARIABLE)
        or (launcher.rank == "PMI_RANK" and _hydra_address(proc))
        or "\n".join(environment[name] for name in launcher.identity if name in environment)
    )
    key = f"{zlib.crc32(os.fsencode(identity)):08x}" if identity else ""
    return Rank(Job(key, size), number, on_host, os.uname().nodename)


def _number(environment: Environment, name: str, least: int, most: int) -> int:
    text = environment[name]
    if not (re.fullmatch("[0-9]{1,9}", text) and least <= int(text) <= most):
        raise WhymissError(
            f"{name} is {text!r:.40}, not a number from {least} to {most}; "
            "unset it, or start whymiss with mpirun or srun."
        )
    return int(text)


def _slurm_tasks_on_host(environment: Environment) -> int | None:
    """A step's tasks are listed by node, as in "2(x3),1"."""
    if not (node := re.fullmatch("[0-9]{1,9}", environment.get("SLURM_NODEID", ""))):
        return None
    before = int(node[0])
    for tasks, repeats in _TASKS.findall(environment.get("SLURM_STEP_TASKS_PER_NODE", "")):
        before -= int(repeats or 1)
        if before < 0:
            return int(tasks) or None
    return None


def _hydra_address(proc: Path) -> str | None:
    """Hydra names the job in no variable, but tells its proxies the port of their mpiexec."""
    for words in _ancestors_commands(proc):
        if b"hydra_pmi_proxy" in words[0] and b"--control-port" in words[:-1]:
            return os.fsdecode(words[words.index(b"--control-port") + 1])
    return None


def _ancestors_commands(proc: Path) -> Iterator[list[bytes]]:
    pid = os.getppid()
    for _ in range(_MAX_ANCESTORS):
        try:
            yield (proc / f"{pid}/cmdline").read_bytes().split(b"\0")
            pid = int((proc / f"{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
        except OSError:  # past the first process, whose parent is 0
            return
