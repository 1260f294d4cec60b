import numpy as np
import pytest

from whymiss.events.objects import Origin, Storage
from whymiss.pipeline.native.doubts import ENOUGH_VOTES, MOST_SUSPECTS, Doubts
from whymiss.simulate.objects import Objects

CROWD = [f"v{number}" for number in range(MOST_SUSPECTS + 1)]


def name_of(origin):
    return origin.symbol or origin.path or "heap"


@pytest.mark.parametrize(
    ("suspects", "witnessed", "verdict"),
    [
        (["a"], ["b"] * 9, "a"),
        (["a", "a"], [], "a"),
        (["b", "a"], [], "[a or b]"),
        (["a", "b"], ["b"] * (ENOUGH_VOTES - 1), "[a or b]"),
        (["a", "b"], ["b"] * ENOUGH_VOTES + ["c"] * 9, "b"),
        (["a", "b"], ["a", "b"] * 9, "[a or b]"),
        (["a", "b", "c", "d"], [], "heap"),
        (CROWD, [], "heap"),
        (CROWD, ["v7"] * ENOUGH_VOTES, "v7"),
    ],
)
def test_a_sample_goes_to_one_suspect_only_on_evidence(suspects, witnessed, verdict):
    objects = Objects()
    doubts = Doubts(objects, name_of)

    def numbers(names):
        return [
            objects.number(Origin(Storage.HEAP, symbol=n, calls=(i,))) for i, n in enumerate(names)
        ]

    doubt, meanwhile = doubts.note(tuple(numbers(suspects)))
    elsewhere = numbers(["a"] * 9)  # which another instruction touches
    known = [*numbers(witnessed), *elsewhere]
    ips = np.array([1] * (1 + len(witnessed)) + [2] * len(elsewhere))
    first, *rest = doubts.settle(
        ips, np.array([meanwhile, *known]), np.array([doubt] + [0] * len(known))
    )
    assert name_of(objects.origins[first]) == verdict and rest == known
