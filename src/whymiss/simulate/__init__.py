"""The cache and TLB model, and the charging of each access to an object."""

from whymiss.simulate.race import Race
from whymiss.simulate.results import Results, SharingKind
from whymiss.simulate.simulator import Simulator
from whymiss.simulate.space import AddressSpace
from whymiss.simulate.thread import Thread

__all__ = ["AddressSpace", "Race", "Results", "SharingKind", "Simulator", "Thread"]
