"""The gain of a what-if is that of the program rebuilt, and of all its traces together."""

import re
from pathlib import Path

import pytest
from driver import TWO_SOCKET, query, whymiss

from whymiss import replay
from whymiss.trace.names import StoredNames
from whymiss.trace.recording import Recording

SOURCE = Path(__file__).parent / "programs" / "vectors.c"
CHANGE = "transpose image in=brighten"


@pytest.fixture(scope="module")
def traces(recorded):
    return [recorded(SOURCE, *flags, threads=1) for flags in ([], ["-DFIXED"])]


def replayed(path, *arguments):
    result = whymiss("replay", *arguments, "--machine", TWO_SOCKET, "-o", path)
    assert result.returncode == 0, result.stderr
    rows = query(path, "SELECT model_seconds FROM runs ORDER BY run")
    return result.stderr, [row["model_seconds"] for row in rows]


def test_vectors_that_a_transposition_tears_apart_cost_no_more_instructions(traces, tmp_path):
    _, (before, after) = replayed(tmp_path / "both", *traces)
    replayed(tmp_path / "changed", traces[0], "--what-if", CHANGE)
    [gain] = query(tmp_path / "changed", "FROM what_ifs")
    assert (gain["gain_low"] * gain["gain_high"]) ** 0.5 == pytest.approx(before / after, rel=0.15)


def test_traces_gain_as_one_after_another(traces, tmp_path):
    summary, after = replayed(tmp_path / "p", *traces, "--what-if", CHANGE)
    gains = [row["gain_low"] for row in query(tmp_path / "p", "FROM what_ifs ORDER BY run")]
    before = sum(seconds * gain for seconds, gain in zip(after, gains, strict=True))
    shown = float(re.search(r"Gain: ([\d.]+)-", summary)[1])
    assert shown == pytest.approx(before / sum(after), abs=0.006) and shown > min(gains) + 0.01


def test_names_are_read_once(traces, tmp_path, monkeypatch):
    added, add = [], StoredNames.add
    monkeypatch.setattr(StoredNames, "add", lambda *given: added.append(add(*given)))
    Recording(traces[0])
    chunks = len(added)
    replay(traces[0], machine=TWO_SOCKET, what_if="first-touch image", output=tmp_path / "p")
    assert len(added) == 2 * chunks
