"""Reads other tools' traces: Dinero's din and extended din, Valgrind's lackey, and ChampSim."""

from whymiss.trace.foreign.reader import ForeignTrace
from whymiss.trace.foreign.source import open_source

__all__ = ["ForeignTrace", "open_source"]
