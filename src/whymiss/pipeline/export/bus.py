"""Writes the requests that a trace makes of a machine's DRAM, for other simulators."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whymiss.events.sites import Sites
from whymiss.pipeline.job import Progress
from whymiss.pipeline.model import Model, build_simulator
from whymiss.pipeline.replay import open_trace, replay_opened
from whymiss.simulate import Simulator
from whymiss.symbols.naming import Naming
from whymiss.trace.bus.reader import BusTrace
from whymiss.trace.bus.writer import spell

NODE_SHIFT = 42  # a node's physical addresses are below this bit


class BusExport:
    """`wanted` has the process, thread or node to which the requests are limited."""

    def __init__(
        self,
        write: Callable[[bytes], object],
        format: str,
        has_variables: bool,
        wanted: dict[str, int],
    ) -> None:
        self._write, self._format, self._wanted = write, format, wanted
        self._has_variables = has_variables
        self._name_of: Callable[[int], str | None] = lambda number: None
        self.requests = 0
        self.has_other_nodes = False

    def run(
        self,
        path: Path,
        model: Model,
        page_table: Path | None = None,
        progress: Progress = lambda accesses: None,
    ) -> list[str]:
        """Returns what the user should know. A trace of the bus is only converted."""
        with open_trace(path, page_table=page_table) as trace:
            if not isinstance(trace, BusTrace):
                [outcome] = replay_opened(trace, [replace(model, build=self._build)], progress)
                return outcome.notes
            for batch in trace.batches():
                self._take(batch.on(model.machine))
            return trace.notes

    def _build(self, model: Model, sites: Sites, names: Naming) -> Simulator:
        simulator = build_simulator(model, sites, names)
        simulator.model_dram(self._take)
        self._name_of = lambda number: names.describe(simulator.origins[number]).name
        return simulator

    def _take(self, requests: NDArray[Any]) -> None:
        is_wanted = np.ones(len(requests), bool)
        for column, number in self._wanted.items():
            is_wanted &= requests[column] == number
        requests = requests[is_wanted]
        if "node" not in self._wanted:
            requests["physical"] += requests["node"].astype(np.uint64) << NODE_SHIFT
        self._write(spell(requests, self._format, self._name_of if self._has_variables else None))
        self.requests += len(requests)
        self.has_other_nodes |= bool(requests["node"].any())
