"""Chooses a source of pages, and says what can still be done without one."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whymiss.capture.programs import find_obstacle, resolve_command
from whymiss.errors import WhymissError
from whymiss.kernel.files import read_text
from whymiss.kernel.pages import page_homes
from whymiss.pipeline.native.targets import Command, Processes, Target
from whymiss.placement.observations import Layout
from whymiss.placement.sources import Source
from whymiss.sampling.plan import Wishes, plan
from whymiss.sampling.refusals import Refusal
from whymiss.sampling.sources import best_source, timer_source

if TYPE_CHECKING:
    from whymiss.placement.live import Order

Say = Callable[[str], None]

STILL = "Threads can still be moved off slow or busy cores."
BURSTS = "`whymiss balance --source bursts -- COMMAND`"


def open_source(order: Order, layout: Layout, say: Say) -> tuple[Target, Callable[[], Source]]:
    """A target that has yet to start, and what will sample it."""
    if order.source == "bursts" and not order.command:
        raise WhymissError(f"Bursts need a program that whymiss starts; write {BURSTS}.")
    attached = None if order.command else Processes(order.pids)
    try:
        _check_threads(order, say)
        kind = _kind(order, layout, say)
    except WhymissError:
        if attached:
            attached.close()
        raise
    if kind == "bursts":
        from whymiss.placement.sources.bursts import Translated

        translated = Translated(order.command, say)
        return translated, translated.source
    target = attached or Command(order.command, {}, None)
    return target, partial(_sampler, kind, order, target.pids, say)


def _check_threads(order: Order, say: Say) -> None:
    for pid in order.pids:
        try:  # an empty mask changes nothing, and is refused only after the permission is checked
            os.sched_setaffinity(pid, ())
        except PermissionError:
            if not order.is_dry:
                raise WhymissError(
                    f"Process {pid} is another user's, so nothing of it can be moved; run whymiss "
                    "as that user, or add --dry-run to see which threads are on slow cores."
                ) from None
            say(f"Process {pid} is another user's, so its threads can only be watched.")
        except OSError:
            continue


def _kind(order: Order, layout: Layout, say: Say) -> str:
    if len(set(layout.nodes.values())) < 2:
        say(f"This computer has one node, so no page can be misplaced. {STILL}")
        if order.source == "auto":
            return "none"
    if obstacle := _obstacle_to_pages(order.pids or [os.getpid()]):
        say(f"{obstacle} {STILL}")
        return "none"
    if order.source != "auto":
        return order.source
    best = best_source()
    for sentence in best.passed_over:
        say(sentence)
    if best.name != timer_source().name:
        return "hardware"
    path = resolve_command(list(order.command))[0] if order.command else None
    program, untranslatable = find_obstacle(path) if path else ("", None)
    if program and not untranslatable:
        from whymiss.placement.sources.blindness import has_blind_loops

        reason = _obstacle_to_timer()
        if not reason and has_blind_loops(program):
            reason = "A timer cannot see the addresses in some of this program's loops."
        if reason:
            say(f"{reason} Pages will come from short translated bursts.")
            return "bursts"
    elif reason := _obstacle_to_timer():
        say(f"{reason} {STILL}" + f" For pages too, use {BURSTS}." * (not program))
        return "none"
    return "timer"


def _obstacle_to_pages(pids: Sequence[int]) -> str | None:
    for pid in pids:
        try:
            page_homes(pid, np.zeros(1, np.uint64))
        except OSError as error:
            if error.errno in (errno.EPERM, errno.EACCES, errno.ENOSYS):
                return (
                    f"The kernel refuses move_pages for process {pid} ({error.strerror}), which "
                    "needs the right to trace it, and in a container CAP_SYS_NICE."
                )
    return None


def _obstacle_to_timer() -> str | None:
    try:
        plan(timer_source(), Wishes())
    except Refusal as refusal:
        return str(refusal)
    if "QEMU TCG" in read_text(Path("/proc/cpuinfo")):  # which interrupts only between blocks
        return "A timer sees no addresses on an emulated processor."
    return None


def _sampler(kind: str, order: Order, pids: Sequence[int], say: Say) -> Source:
    if kind == "none":
        return Source()
    from whymiss.placement.sources.sampled import Sampled, Timed

    on_exec = bool(order.command)
    try:
        if kind == "timer":
            hint = f"The timer misses most of the pages that the program waits for; try {BURSTS}."
            return Timed(pids, on_exec, partial(say, hint))
        if (best := best_source()).name == timer_source().name:
            reason = " ".join(best.passed_over) or "This computer has neither PEBS nor IBS."
            raise WhymissError(f"{reason} Leave out --source, or see `whymiss doctor`.")
        return Sampled(best, pids, on_exec)
    except Refusal as refusal:
        if order.source != "auto":
            raise
        say(f"{refusal} {STILL}")
        return Source()
