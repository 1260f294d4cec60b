from hypothesis import given
from hypothesis import strategies as st

from whymiss.pipeline.fast.pacer import next_meeting

TIMES = st.floats(1.7e9, 1.9e9)


@given(TIMES, st.floats(0, 1), st.integers(1, 100))
def test_ranks_that_ask_at_different_times_meet(now, part, spacing):
    meeting = next_meeting(now, 1.0, spacing)
    assert now < meeting < now + spacing + 1
    later = now + part * (meeting - now - 1e-3)
    assert next_meeting(max(now, later), 1.0, spacing) == meeting


@given(TIMES, st.integers(1, 100))
def test_a_rank_with_longer_gaps_meets_the_others(now, spacing):
    meeting = next_meeting(now, 1.0, spacing)
    assert next_meeting(meeting - 1e-3, 1.0, 1) == meeting
