"""Runs a policy on running programs, until they end or whymiss is told to stop."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from whymiss.kernel.files import read_text
from whymiss.machine.cpus import host_cpus
from whymiss.machine.host import describe_host
from whymiss.pipeline.interruptions import outliving_interruptions
from whymiss.pipeline.native.targets import Target
from whymiss.placement.movers import GONE, Mover, Pretender
from whymiss.placement.moves import Move, Moved, ThreadMove
from whymiss.placement.observations import INTERVAL, Layout, Observation
from whymiss.placement.pins import Pins
from whymiss.placement.policies import POLICIES
from whymiss.placement.sources.choice import open_source
from whymiss.placement.watch import Watch

SHARE_OF_A_CORE = 0.02  # that looking may take, unless the user has chosen the interval
LONGEST_WAIT = 5.0  # seconds
AUTOMATIC_BALANCING = Path("/proc/sys/kernel/numa_balancing")


@dataclass(frozen=True)
class Order:
    command: Sequence[str]
    pids: Sequence[int]
    policy: str
    source: str
    is_dry: bool
    interval: float | None
    duration: float | None  # a command goes on afterwards, left alone


def balance(
    order: Order, say: Callable[[str], None], log: Callable[[Moved], None]
) -> tuple[Target, str]:
    """Returns the target, which has ended if it is a command, and the name of the source."""
    layout = Layout.of(describe_host(), host_cpus())
    with contextlib.ExitStack() as outer, contextlib.ExitStack() as stack:
        target, open_sampler = open_source(order, layout, say)
        stack.callback(target.close)
        pins = stack.enter_context(contextlib.closing(Pins()))
        outer.enter_context(outliving_interruptions(target.interrupt))
        source = stack.enter_context(contextlib.closing(open_sampler()))
        target.start()
        if len(set(layout.nodes.values())) > 1 and read_text(AUTOMATIC_BALANCING) not in ("", "0"):
            say(
                "The kernel's own NUMA balancing is on and may undo moves; "
                "`sudo sysctl kernel.numa_balancing=0` turns it off."
            )
        watch = Watch(target.pids, layout, source, pins)
        Balancer(order, layout, target, watch, pins, say, log).run()
    return target, source.name


class Balancer:
    def __init__(
        self,
        order: Order,
        layout: Layout,
        target: Target,
        watch: Watch,
        pins: Pins,
        say: Callable[[str], None],
        log: Callable[[Moved], None],
    ) -> None:
        self._order, self._layout, self._target, self._watch = order, layout, target, watch
        self._say, self._log = say, log
        self._policy = POLICIES[order.policy](layout)
        self._mover = (Pretender if order.is_dry else Mover)(layout, pins, lambda: target.wait(0))
        self._refusals: set[str] = set()
        self._began = time.monotonic()

    def run(self) -> None:
        order = self._order
        wait, end = order.interval or INTERVAL, self._began + (order.duration or float("inf"))
        cost, used = 0.0, self._watch.own_seconds
        while self._sleep(min(time.monotonic() + wait, end)) and time.monotonic() < end:
            observation = self._mover.amend(self._watch.observe())
            moves = self._policy.decide(observation)
            # The lesser of two, since a first look at new code or mappings is no guide to the next.
            cost, last = self._watch.own_seconds - used, cost
            affordable = min(cost, last) / SHARE_OF_A_CORE
            wait = order.interval or min(max(affordable, INTERVAL), LONGEST_WAIT)
            for move in moves:
                try:
                    self._carry_out(move, observation)
                except OSError as error:
                    self._complain(move, error)
            used = self._watch.own_seconds

    def _sleep(self, until: float) -> bool:
        """False if it is to stop. A signal does not end a wait, so each is short."""
        while not self._target.wait(min(max(left := until - time.monotonic(), 0), INTERVAL)):
            if left <= INTERVAL:
                return True
        return False

    def _carry_out(self, move: Move, observation: Observation) -> None:
        now = time.monotonic() - self._began
        if isinstance(move, ThreadMove):
            self._mover.move_thread(move, observation.speeds)
            self._log(Moved.of_thread(now, move, self._layout.nodes[move.target]))
        elif size := self._mover.move_pages(move, self._watch.regions(move.process, age=0)):
            self._log(Moved.pages(now, move, size))

    def _complain(self, move: Move, error: OSError) -> None:
        if isinstance(error, ProcessLookupError) or error.errno in GONE:
            return
        what = "threads" if isinstance(move, ThreadMove) else "pages"
        sentence = (
            f"Cannot move {what} of process {move.process} ({os.strerror(error.errno or 0)})."
        )
        if sentence not in self._refusals:
            self._refusals.add(sentence)
            self._say(sentence)
