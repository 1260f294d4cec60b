"""A probe that keeps all that it is given."""

from pathlib import Path

import numpy as np

from whymiss.probes import probe

PROGRAMS = Path(__file__).parent / "programs"


class Collector:
    def __init__(self, selector, **options):
        self.batches = []
        self.probe = probe(selector, **options)(self.batches.append)

    def __len__(self):
        return sum(map(len, self.batches))

    def __getattr__(self, column):
        return np.concatenate([getattr(events, column) for events in self.batches])


class Collectors(dict):
    """By selector."""

    def __init__(self, *selectors, **options):
        super().__init__({each: Collector(each, **options) for each in selectors})

    @property
    def probes(self):
        return [each.probe for each in self.values()]
