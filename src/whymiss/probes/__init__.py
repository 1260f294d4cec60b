"""Your own code, called with a program's events. See docs/probes.md."""

from whymiss.api.probes import replay, run
from whymiss.probes.definition import Probe, probe
from whymiss.probes.events import Events
from whymiss.probes.loading import load
from whymiss.probes.probing import ProbeError
from whymiss.probes.selector import Event
from whymiss.probes.words import SelectorError

__all__ = [
    "Event",
    "Events",
    "Probe",
    "ProbeError",
    "SelectorError",
    "load",
    "probe",
    "replay",
    "run",
]
