"""Policies turn observations into moves. They know no kernel, simulator or clock."""

from collections.abc import Callable
from typing import Protocol

from whymiss.errors import WhymissError
from whymiss.placement.moves import Move
from whymiss.placement.observations import Layout, Observation
from whymiss.placement.policies.baseline import Baseline
from whymiss.placement.policies.combined import Combined
from whymiss.placement.policies.pages import PagesOnly


class Policy(Protocol):
    def decide(self, observation: Observation) -> list[Move]: ...


POLICIES: dict[str, Callable[[Layout], Policy]] = {
    "default": Combined,
    "pages": PagesOnly,
    "baseline": Baseline,
}


def policy_name(typed: str) -> str:
    if (name := typed.strip().lower()) not in POLICIES:
        raise WhymissError(f"There is no policy {typed!r:.40}; choose from {', '.join(POLICIES)}.")
    return name
