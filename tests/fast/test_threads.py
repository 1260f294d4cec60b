import pytest
from driver import TWO_SOCKET, totals

ROUNDS, STORES = 10 * 4 * 2000, 2000


def test_threads_and_their_locks_are_scaled_up(estimated):
    profile = estimated("queue.c", "-pthread", machine=TWO_SOCKET)
    assert profile.query("FROM runs")[0]["simulated_share"] < 0.5
    assert totals(profile.path, "stores")["own"] == pytest.approx((ROUNDS * STORES,), rel=0.01)
    [lock] = profile.query("FROM locks WHERE object = 'lock'")
    assert lock["acquisitions"] == pytest.approx(ROUNDS, rel=0.3)
    assert profile.query("FROM costs WHERE false_sharing_misses < 0") == []
    assert profile.query("FROM levels WHERE useless < 0") == []
