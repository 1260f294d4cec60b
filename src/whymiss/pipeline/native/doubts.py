"""Decides between the variables that a sample in an unlogged block may belong to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection

import numpy as np

from whymiss.events.objects import Origin, Storage
from whymiss.pipeline.sampled.buckets import Buckets
from whymiss.pipeline.sampled.inputs import Numbers
from whymiss.simulate.objects import Objects

MOST_SUSPECTS = 32  # more are not listed, and stand for any heap variable
MOST_NAMED = 3
ENOUGH_VOTES = 3
MAJORITY = 0.95
SOME_BLOCK = Origin(Storage.HEAP)


class Doubts:
    """Numbers the sets of suspects, from 1."""

    def __init__(self, objects: Objects, name_of: Callable[[Origin], str]) -> None:
        self._objects, self._name_of = objects, name_of
        self._numbers: dict[tuple[int, ...], int] = {}

    def note(self, suspects: tuple[int, ...]) -> tuple[int, int]:
        """Their number, and the object that will do until they are settled."""
        listed = suspects if len(suspects) <= MOST_SUSPECTS else ()
        number = self._numbers.setdefault(listed, len(self._numbers) + 1)
        return number, suspects[0] if len(suspects) == 1 else self._objects.number(SOME_BLOCK)

    def settle(self, ips: Numbers, objects: Numbers, doubts: Numbers) -> Numbers:
        """The samples' objects. Those in logged blocks tell what each instruction works on."""
        if not len(rows := np.flatnonzero(doubts)):
            return objects
        votes = self._votes(ips, objects, (doubts == 0) & np.isin(ips, ips[rows]))
        cases, suspects = Buckets(ips[rows], doubts[rows]), list(self._numbers)
        verdicts = [
            self._verdict(suspects[doubts[row] - 1], votes[int(ips[row])])
            for row in cases.first(rows).tolist()
        ]
        settled = objects.copy()
        settled[rows] = np.array(verdicts)[cases.codes]
        return settled

    def _votes(
        self, ips: Numbers, objects: Numbers, is_witness: Numbers
    ) -> defaultdict[int, Counter[int]]:
        """The samples in each heap object, by instruction."""
        ips, objects = ips[is_witness], objects[is_witness]
        pairs = Buckets(ips, objects)
        votes: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for row, count in zip(pairs.firsts.tolist(), pairs.sum().tolist(), strict=True):
            if self._objects.origins[objects[row]].storage == Storage.HEAP:
                votes[int(ips[row])][int(objects[row])] = count
        return votes

    def _verdict(self, suspects: Collection[int], votes: Counter[int]) -> int:
        """Without a clear one, a name that lists the suspects is better than a wrong one."""
        by_name = {self._name(each): each for each in suspects or votes}
        if suspects and len(by_name) == 1:
            return next(iter(by_name.values()))
        tally: Counter[str] = Counter()
        for object, count in votes.items():
            if (name := self._name(object)) in by_name:
                tally[name] += count
        for name, count in tally.most_common(1):
            if count >= max(ENOUGH_VOTES, MAJORITY * tally.total()):
                return by_name[name]
        if not suspects or len(by_name) > MOST_NAMED:
            return self._objects.number(SOME_BLOCK)
        # Named as [heap] is, so that it counts as no variable and gets no advice.
        return self._objects.number(Origin(Storage.MAPPING, f"[{' or '.join(sorted(by_name))}]"))

    def _name(self, object: int) -> str:
        return self._name_of(self._objects.origins[object])
