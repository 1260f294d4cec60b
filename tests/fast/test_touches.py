"""Pages get their node, thread and line though they are first touched between bursts."""

from pathlib import Path

import pytest
from driver import TWO_SOCKET

from whymiss.errors import WhymissError
from whymiss.pipeline.fast import touches

PAGES, THREADS = 8192, 8
SOURCE = (Path(__file__).parent / "programs" / "latecomers.c").read_text().splitlines()
SLACK = 2 * 512  # pages, should the host use huge ones


def placed(profile, name):
    """Pages by thread and node, of those that the line marked with the name has touched."""
    [line] = [number for number, text in enumerate(SOURCE, 1) if f"/* {name} */" in text]
    sql = (
        "SELECT thread, node, sum(pages) AS pages FROM first_touches WHERE object = ? AND line = ?"
    )
    rows = profile.query(f"{sql} GROUP BY ALL", [name, line])
    return {(row["thread"], row["node"]): row["pages"] for row in rows}


def notes(profile):
    return " ".join(row["note"] for row in profile.query("FROM notes"))


def test_faults_place_the_pages(estimated):
    """The finding needs warm-ups that are long enough to renew the last caches."""
    options = {"machine": TWO_SOCKET, "threads": THREADS, "warm_up": 0.5}
    profile = estimated("latecomers.c", "-fopenmp", **options)
    if "first touch" in notes(profile):
        pytest.skip("the kernel does not report page faults")
    for name in "brief", "serial":
        assert placed(profile, name) == {(0, 0): pytest.approx(PAGES, abs=2)}
    is_small = "[always]" not in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
    shares = {(thread, thread // 4): PAGES / THREADS for thread in range(THREADS)}
    assert placed(profile, "spread") == pytest.approx(shares, abs=1 if is_small else SLACK)
    [finding] = profile.query("FROM findings WHERE kind = 'remote'")
    assert finding["object"] == "serial"
    assert finding["gain_high"] > 1


def test_without_faults_the_touches_are_simulated(estimated, monkeypatch):
    def refuse(*arguments, **options):
        raise WhymissError("No events here.")

    monkeypatch.setattr(touches, "Sampler", refuse)
    profile = estimated("latecomers.c", "-fopenmp", machine=TWO_SOCKET, threads=THREADS)
    assert "No events here." in notes(profile)
    assert {node for _, node in placed(profile, "serial")} == {0}
    assert {node for _, node in placed(profile, "spread")} == {0, 1}
