"""The page of a run that --fast has estimated."""

import math

from toolchain import EXAMPLES

import whymiss
from whymiss.pipeline.fast import pacer


def test_error_bars_are_those_of_the_views(build, page_of, tab, tmp_path, monkeypatch):
    monkeypatch.setattr(pacer, "PACE", pacer.Pace(start=0.02, savings=0.05, longest=0.02))
    program = build(EXAMPLES.parent / "bench" / "programs" / "stream.c", "-O2", "-g")
    profile = whymiss.run([program, "100000", "2000"], fast=True, output=tmp_path / "run.whymiss")
    [bar] = profile.query("FROM error_bars LIMIT 1")
    tab.open(page_of(profile.path)).view("Variables")
    assert "estimated from" in tab.text("header")
    row = tab.rows("variable")[0]
    assert row["variable"] == bar["object"]
    assert row["error"] == f"±{max(math.ceil(1000 * bar['share_error']), 1) / 10:.1f}%"
