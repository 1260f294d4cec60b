"""Contended lines, and whether their threads use the same bytes.

Hardware says which loads took a line from another core. A timer does not, so there a line is
contended if threads on different CPUs keep stalling on it in turn, and one of them writes to it.
"""

from collections import defaultdict
from functools import reduce
from operator import or_

import numpy as np

from whymiss.pipeline.sampled import served
from whymiss.pipeline.sampled.buckets import Buckets, known
from whymiss.pipeline.sampled.inputs import Access, Numbers
from whymiss.pipeline.sampled.survey import Survey
from whymiss.pipeline.sampled.walks import Walks
from whymiss.pipeline.tabulate.columns import alignments
from whymiss.profile.writer import Coded, Table

VERDICTS = None, "false", "true"
_UNTOLD, _FALSE, _TRUE = range(3)
_MOST_LINES = 500
_FEWEST_TURNS = 4  # changes of thread among a line's timer samples


class Sharing:
    """A use is one group's samples at one address."""

    def __init__(self, survey: Survey, walks: Walks) -> None:
        self._survey, self._walks = survey, walks
        self._line = survey.setting.machine.caches[0].line
        self._actor = np.where(survey.thread >= 0, survey.thread, survey.cpu)
        self._is_contended = served.is_contended(survey.sources) & survey.is_access
        rows = self._contended_rows()
        uses = Buckets(survey.group[rows], self._addresses[rows])
        self._rows, self._samples = uses.first(rows), uses.sum()
        self._groups = survey.group[self._rows]
        self._shares = self._samples / survey.tally["samples"][self._groups]
        self._verdicts = self._judge()

    def misses(self, verdict: str) -> Numbers:
        """For each group, the share of its accesses that are misses of this kind."""
        is_such = self._verdicts == VERDICTS.index(verdict)
        shares = np.bincount(self._groups, self._shares * is_such, len(self._survey))
        return np.asarray(shares * self._is_contended)

    def table(self) -> Table:
        survey, rows, groups = self._survey, self._rows, self._groups
        addresses, sizes = self._addresses[rows], self._walks.size[groups]
        offsets = survey.offsets(rows)
        starts = addresses - offsets.clip(0).astype(np.uint64)
        weights = np.rint(self._shares * survey.tally["weight"][groups])
        counts = {
            "loads": survey.access[groups] == Access.LOAD,
            "stores": survey.access[groups] == Access.STORE,
            "false_sharing_misses": self._is_contended[groups] & (self._verdicts == _FALSE),
            "true_sharing_misses": self._is_contended[groups] & (self._verdicts == _TRUE),
        }
        return {
            **survey.owners(groups),
            "cache_line": self._lines(rows),
            "kind": Coded(["actual"], np.zeros(len(rows), np.int32)),
            **survey.labels.places(survey.site[groups]),
            **survey.labels.members(survey.object[groups], offsets, sizes.clip(1)),
            "block_offset": known(offsets),
            "size": known(sizes, sizes > 0),
            "block_start": known(starts, offsets >= 0),
            "alignment": known(alignments(starts), offsets >= 0),
            **{name: weights * counts[name] for name in counts if survey.counts_accesses},
            "address": addresses,
            "verdict": Coded(VERDICTS, self._verdicts),
            "is_writer": self._walks.is_written[groups],
            "samples": self._samples,
            "memtime": self._shares * survey.memtime[groups],
        }

    @property
    def _addresses(self) -> Numbers:
        addresses = self._survey.samples.address
        return np.zeros(0, np.uint64) if addresses is None else addresses

    def _lines(self, rows: Numbers | slice) -> Numbers:
        return self._addresses[rows] & ~np.uint64(self._line - 1)

    def _contended_rows(self) -> Numbers:
        survey = self._survey
        is_sign = (
            survey.is_access & self._walks.is_written if survey.is_timed else self._is_contended
        )
        if not len(self._addresses) or not is_sign.any() or self._actor.min() == self._actor.max():
            return np.zeros(0, np.intp)
        signs = self._lines(survey.rows_of(is_sign))
        lines = Buckets(signs)
        busiest = lines.first(signs)[np.argsort(-lines.sum(), kind="stable")[:_MOST_LINES]]
        rows = _rows_among(self._lines(slice(None)), busiest[busiest != 0])
        rows = rows[survey.is_access[survey.group[rows]]]
        groups = survey.group[rows]
        lines = Buckets(survey.space[groups], self._lines(rows))
        is_real = lines.sum(is_sign[groups]) > 0
        if survey.is_timed:
            is_real &= self._turns(lines, groups) >= _FEWEST_TURNS
        return np.asarray(rows[is_real[lines.codes]])

    def _turns(self, lines: Buckets, groups: Numbers) -> Numbers:
        """How often each line passed to a thread on another CPU. The samples are in time order."""
        order = np.argsort(lines.codes, kind="stable")
        groups = groups[order]
        line, actor, cpu = lines.codes[order], self._actor[groups], self._survey.cpu[groups]
        is_turn = (
            (np.diff(line) == 0) & (np.diff(actor) != 0) & ((np.diff(cpu) != 0) | (cpu[1:] < 0))
        )
        return np.bincount(line[1:], is_turn, len(lines))

    def _judge(self) -> Numbers:
        """Each use is held against the bytes that others write, or failing that, use.

        A thread that had ended before another began is no rival of it.
        """
        groups, lines = self._groups, self._lines(self._rows)
        keys = Buckets(self._survey.space[groups], lines).codes.tolist()
        starts = (self._addresses[self._rows] - lines).tolist()
        sizes = self._walks.size[groups].clip(1, self._line).tolist()
        masks = [((1 << size) - 1) << start for start, size in zip(starts, sizes, strict=True)]
        actors, writes = self._actor[groups].tolist(), self._walks.is_written[groups].tolist()
        used: defaultdict[tuple[int, bool], dict[int, int]] = defaultdict(dict)
        for key, actor, mask, is_written in zip(keys, actors, masks, writes, strict=True):
            for bytes_by_actor in used[key, False], used[key, is_written]:
                bytes_by_actor[actor] = bytes_by_actor.get(actor, 0) | mask
        rivals, lives = {}, self._lives()
        for key, actor in set(zip(keys, actors, strict=True)):
            began, ended = lives[actor]
            others = [
                other
                for other in used[key, False]
                if other != actor and lives[other][0] <= ended and began <= lives[other][1]
            ]
            written, touched = (
                reduce(or_, (used[key, kind].get(other, 0) for other in others), 0)
                for kind in (True, False)
            )
            rivals[key, actor] = written or touched
        theirs = (rivals[use] for use in zip(keys, actors, strict=True))
        verdicts = [
            _UNTOLD if not rival else _TRUE if rival & mask else _FALSE
            for rival, mask in zip(theirs, masks, strict=True)
        ]
        return np.array(verdicts, np.int32)

    def _lives(self) -> dict[int, tuple[int, int]]:
        """From each one's first sample to its last."""
        actors, sums = Buckets(self._actor), self._survey.tally
        began = actors.reduce(np.minimum, sums["started"])
        ended = actors.reduce(np.maximum, sums["ended"])
        if self._survey.samples.time is None:
            began = ended
        lives = zip(began.tolist(), ended.tolist(), strict=True)
        return dict(zip(actors.first(self._actor).tolist(), lives, strict=True))


def _rows_among(values: Numbers, wanted: Numbers) -> Numbers:
    """A table of a few bits of each value spares most of them the search."""
    bits = np.uint64(0xFFFFF)
    may_be = np.zeros(int(bits) + 1, bool)
    may_be[wanted & bits] = True
    rows = np.flatnonzero(may_be.take((values & bits).view(np.int64)))
    return np.asarray(rows[np.isin(values[rows], wanted)])
