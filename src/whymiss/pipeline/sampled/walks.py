"""What the code says of the costliest instructions."""

import numpy as np

from whymiss.kernel.processor import IS_X86
from whymiss.pipeline.sampled.buckets import Buckets
from whymiss.pipeline.sampled.inputs import Access, Numbers
from whymiss.pipeline.sampled.survey import Survey

_MOST_READ = 100
_LEAST_SHARE = 0.002  # of memory time
_LONGEST_STRIDE = 1 << 48


class Walks:
    """Each array has a row for each group. A size or a loop of 0 is unknown."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        sites = Buckets(survey.site)
        memtime = sites.sum(survey.memtime * survey.is_access)
        columns = np.zeros((5, len(sites)), np.int64)
        for number in np.argsort(-memtime)[:_MOST_READ].tolist():
            if memtime[number] > _LEAST_SHARE * memtime.sum():
                columns[:, number] = self._read(int(sites.firsts[number]))
        size, self.stride, has_stride, self.loop, is_written = columns[:, sites.codes]
        self.size: Numbers = np.where(survey.size > 0, survey.size, size)
        self.has_stride: Numbers = has_stride != 0
        self.is_written: Numbers = (is_written | survey.access & Access.STORE) != 0

    def _read(self, group: int) -> tuple[int, ...]:
        survey = self._survey
        path, address = survey.sites.addresses[survey.site[group]]
        if not (IS_X86 and (module := survey.modules[path])):
            return (0,) * 5
        from whymiss.symbols.x86.walks import walk_at

        if not (walk := walk_at(module.elf, address, survey.registers(group))):
            return (0,) * 5
        stride = walk.stride if abs(walk.stride or 0) < _LONGEST_STRIDE else None
        return walk.size, stride or 0, stride is not None, walk.loop, walk.is_written
