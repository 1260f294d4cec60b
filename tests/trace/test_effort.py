"""zstd hurries only over traces that are neither tiny nor large for their accesses."""

from whymiss.trace.effort import Effort

G = 10**9


def choices(ratios, is_room_limited=False):
    """The ratios are of the whole trace so far, against 5 bytes an access."""
    effort = Effort(is_room_limited)
    return [effort.is_light(5 * G // ratio, G) for ratio in ratios]


def test_a_regular_program_is_compressed_thoroughly():
    assert choices([100_000, 1000]) == [False, False]


def test_an_irregular_program_is_hurried_over_unless_room_is_limited():
    assert choices([1000, 13, 6, 1000]) == [False, True, True, True]
    assert choices([13, 6], is_room_limited=True) == [False, False]


def test_a_trace_that_has_grown_large_is_never_hurried_over_again():
    assert choices([6, 4, 6, 80]) == [True, False, False, False]


def test_a_short_beginning_decides_nothing():
    effort = Effort(is_room_limited=False)
    assert not effort.is_light(100_000, 1000) and effort.is_light(G // 2, G)
