"""Sampling and counting through perf_event, live or from a recording.

The names here are the stable interface; docs/sampling-library.md describes them.
"""

from whymiss.sampling.abi import split_records
from whymiss.sampling.counters import Counters, Reading
from whymiss.sampling.data_source import DataSources, Kind, Level, Snoop, Tlb, decode
from whymiss.sampling.events import EventSpec, named, page_faults, timer
from whymiss.sampling.perf_data.reader import is_perf_data, read_perf_data, require_memory_samples
from whymiss.sampling.roofline import roofline_counters, roofline_events
from whymiss.sampling.sampler import Sampler
from whymiss.sampling.samples import REGISTERS, Batch, Event, Mapping, Recording, Samples, Task
from whymiss.sampling.sources import Source, best_source, hardware_sources, timer_source

__all__ = [
    "REGISTERS",
    "Batch",
    "Counters",
    "DataSources",
    "Event",
    "EventSpec",
    "Kind",
    "Level",
    "Mapping",
    "Reading",
    "Recording",
    "Sampler",
    "Samples",
    "Snoop",
    "Source",
    "Task",
    "Tlb",
    "best_source",
    "decode",
    "hardware_sources",
    "is_perf_data",
    "named",
    "page_faults",
    "read_perf_data",
    "require_memory_samples",
    "roofline_counters",
    "roofline_events",
    "split_records",
    "timer",
    "timer_source",
]
