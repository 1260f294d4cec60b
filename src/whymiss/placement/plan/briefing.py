"""Puts a plan into the shared memory that the preloaded library reads."""

import ctypes
import mmap
import os
from collections.abc import Iterable
from typing import Any

from whymiss.capture.shared_memory import SharedFile
from whymiss.errors import WhymissError
from whymiss.interpose.orders import ORDERS_VARIABLE, Orders, Policy, Spread
from whymiss.placement.plan import host
from whymiss.placement.plan.description import Plan, Rule

_MALLOC_ALIGNMENT = 16


class Briefing:
    """What this computer cannot do is left out, so that the rest of the plan still applies."""

    def __init__(self, plan: Plan) -> None:
        size = ctypes.sizeof(Orders) + len(plan.rules) * ctypes.sizeof(Policy)
        self._file = SharedFile("whymiss-plan", size)
        self.orders = orders = Orders.from_buffer(self._file.view)
        self.policies = (Policy * len(plan.rules)).from_buffer(
            self._file.view, ctypes.sizeof(Orders)
        )
        self.unbound: str | None = None  # why threads are not bound
        self.unplaced: dict[int, str] = {}  # why a rule's nodes are left out, by its index
        orders.size, orders.uid, orders.policy_count = size, os.geteuid(), len(plan.rules)
        orders.min_size = min((rule.least_size for rule in plan.rules), default=-1)
        orders.has_statics = any(not each.stacks and each.storage != "heap" for each in plan.rules)
        orders.socket = f"whymiss-{os.urandom(16).hex()}".encode()
        for index, rule in enumerate(plan.rules):
            self._add(index, rule)
        self._add_colours(plan)
        if plan.threads:
            try:
                seats = host.seats(plan.threads)
                orders.seats[: len(seats)], orders.seat_count = seats, len(seats)
                _set_bits(orders.usable_cpus, os.sched_getaffinity(0))
            except ValueError as reason:
                self.unbound = str(reason)

    @property
    def environment(self) -> dict[str, str]:
        return {ORDERS_VARIABLE: self._file.path}

    def close(self) -> None:
        self._file.close()

    def _add(self, index: int, rule: Rule) -> None:
        policy, nodes = self.policies[index], host.nodes_of(rule)
        policy.min_size = rule.least_size
        policy.alignment = max(rule.align or 0, _MALLOC_ALIGNMENT)
        if rule.huge_pages is not None or rule.colours:
            policy.advice = mmap.MADV_HUGEPAGE if rule.huge_pages else mmap.MADV_NOHUGEPAGE
        if nodes and (reason := host.lacking("node", nodes, host.usable_nodes())):
            self.unplaced[index] = reason
        elif nodes:
            policy.spread = Spread.INTERLEAVE if rule.interleave else Spread.BLOCK
            policy.nodes[: len(nodes)], policy.node_count = nodes, len(nodes)

    def _add_colours(self, plan: Plan) -> None:
        coloured = [pair for pair in zip(plan.rules, self.policies, strict=True) if pair[0].colours]
        if not coloured or not plan.colours:
            return
        from whymiss.machine.calibration.buffers import free_memory

        masks, offset = host.colouring(plan.colours)
        self.orders.spare_memory = (free_memory() or 1 << 30) // 2
        for rule, policy in coloured:
            if (last := max(rule.colours or ())) >> len(masks):
                raise WhymissError(
                    f"The plan gives {rule.label} colour {last}, which does not exist; "
                    f"choose from 0 to {(1 << len(masks)) - 1}."
                )
            policy.colour_masks[: len(masks)], policy.colour_bits = masks, len(masks)
            policy.colour_offset = offset
            _set_bits(policy.colours, rule.colours or ())


def _set_bits(words: Any, numbers: Iterable[int]) -> None:
    for number in numbers:
        words[number // 64] |= 1 << number % 64
