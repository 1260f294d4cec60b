"""Runs a command under a plan."""

import contextlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from whymiss.capture.preloading import preloadable_runtime
from whymiss.interpose import LIBRARY
from whymiss.kernel.processor import require_x86
from whymiss.pipeline.interruptions import outliving_interruptions
from whymiss.pipeline.native.targets import Command
from whymiss.placement.plan.briefing import Briefing
from whymiss.placement.plan.description import Plan
from whymiss.placement.plan.matching import Matcher
from whymiss.placement.plan.server import Server

_START_UP = 0.1  # seconds in which the server has the interpreter to itself


class Applied(NamedTuple):
    exit_status: int | None  # negative for a signal
    done: list[str]  # sentences
    problems: list[str]  # rules that matched nothing, and what was refused


def run_with_plan(
    plan: Plan,
    command: Sequence[str],
    meanwhile: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext,
) -> Applied:
    """`meanwhile` is entered once the program has its copy of the environment."""
    require_x86("apply")
    with contextlib.ExitStack() as stack:
        briefing = stack.enter_context(contextlib.closing(Briefing(plan)))
        library = stack.enter_context(preloadable_runtime(LIBRARY))
        matcher = Matcher(plan)
        server = stack.enter_context(contextlib.closing(Server(briefing.orders.socket, matcher)))
        program = Command(command, briefing.environment, library)
        with outliving_interruptions(program.interrupt), meanwhile(), contextlib.closing(program):
            server.start()
            program.start()
            program.wait(_START_UP)
            from whymiss.placement.plan.account import Account  # now that nobody waits for it
    account = Account(plan, command, briefing, matcher, server)
    return Applied(program.exit_status, account.done, account.problems)
