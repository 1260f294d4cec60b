"""What a program's accesses are simulated on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from whymiss.events.sites import Sites
from whymiss.machine import Machine
from whymiss.simulate import Simulator
from whymiss.symbols.naming import Naming

if TYPE_CHECKING:  # it imports this module
    from whymiss.pipeline.job import Job


def build_simulator(model: "Model", sites: Sites, names: Naming) -> Simulator:
    return Simulator(model.machine, sites, names.frame_layout, model.section_size)


def _never() -> bool:
    return False


@dataclass(frozen=True)
class Model:
    """Sweeps pickle it for other processes, so no default may be a lambda."""

    machine: Machine
    bind: str = "compact"
    section_size: int = 64
    build: Callable[["Model", Sites, Naming], Simulator] = build_simulator
    notes: tuple[str, ...] = ()  # what the user should know of it
    is_done: Callable[[], bool] = _never  # if so, a replay ends early
    # Each makes what a replay calls every few thousand accesses, to act on the job from outside.
    steerings: tuple[Callable[["Job"], Callable[[], None]], ...] = ()
    speeds: Mapping[int, float] = field(default_factory=dict)  # of its slow CPUs; see drag.py
    dram: bool = False  # whether page walks and the DRAM are modelled
