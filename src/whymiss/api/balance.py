"""Moves the threads and pages of running programs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from whymiss.api import arguments
from whymiss.api.arguments import Command
from whymiss.api.observer import Observer
from whymiss.errors import WhymissError
from whymiss.kernel.processor import require_x86

if TYPE_CHECKING:
    from whymiss.placement.moves import Moved

SOURCES = "auto", "hardware", "timer", "bursts"
# In seconds. The kernel counts CPU time in hundredths.
SHORTEST_INTERVAL, SHORTEST_SIMULATED, LONGEST_INTERVAL = 0.05, 1e-6, 3600


class Balanced(NamedTuple):
    moves: list["Moved"]
    source: str  # of the pages that threads used, or "none"
    exit_status: int | None  # of a command; a signal's number is negated


def balance(
    command: Command | None = None,
    *,
    pid: int | Sequence[int] | None = None,
    policy: str = "default",
    dry_run: bool = False,
    source: str = "auto",
    interval: float | None = None,
    duration: float | None = None,
    observer: Observer | None = None,
) -> Balanced:
    """Balances a command or processes. The options are those of `whymiss balance`."""
    require_x86("balance")
    from whymiss.placement import live
    from whymiss.report.moves import log_line

    words, pids = arguments.targets(command, pid)
    if bool(words) == bool(pids):
        raise WhymissError("Give one thing to balance: `-- COMMAND` or `--pid PID`.")
    arguments.check_duration(duration)
    if (kind := source.strip().lower()) not in SOURCES:
        raise WhymissError(f"--source is {source!r:.40}; choose from {', '.join(SOURCES)}.")
    policy = _checked(policy, interval, SHORTEST_INTERVAL)
    observer, moves = observer or Observer(), []

    def log(move: "Moved") -> None:
        moves.append(move)
        observer.say(log_line(move._asdict(), dry_run))

    order = live.Order(words, pids, policy, kind, dry_run, interval, duration)
    with observer._interruptions():
        target, name = live.balance(order, observer.say, log)
    return Balanced(moves, name, target.exit_status)


def replay_policy(policy: str | None, interval: float | None, **others: object) -> str | None:
    """Checks `replay --balance` against the other options."""
    if policy is None:
        if interval is not None:
            raise WhymissError("--interval is that of a policy; add --balance default.")
        return None
    if flag := arguments.first_given(others):
        raise WhymissError(f"--balance is tried on the program as it is; leave out {flag}.")
    return _checked(policy, interval, SHORTEST_SIMULATED)


def _checked(policy: str, interval: float | None, shortest: float) -> str:
    from whymiss.placement.policies import policy_name

    if interval is not None and not shortest <= interval <= LONGEST_INTERVAL:
        raise WhymissError(
            f"--interval is {interval}; give {shortest:g} to {LONGEST_INTERVAL} seconds."
        )
    return policy_name(policy)
