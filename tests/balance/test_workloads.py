"""The default policy against the best fixed placement and the baseline, in simulation."""

import importlib.util
import statistics
from pathlib import Path

_spec = importlib.util.spec_from_file_location(
    "placements", Path(__file__).parents[2] / "bench" / "placements.py"
)
placements = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(placements)


def test_default_policy_comes_near_the_best_and_never_loses(build, tmp_path):
    """bench/balance.py searches for the best placements, which are only looked up here."""
    program, defaults, baselines = build(placements.SOURCE, "-O2", "-g", "-pthread"), [], []
    for case in placements.CASES:
        recorded = placements.Recorded(case, program, tmp_path)
        default, baseline = map(recorded.balanced, ["default", "baseline"])
        best = recorded.fixed(case.best_bind, case.best_pages)
        has_room = case.name != "well-placed"
        assert best > 1.1 or not has_room, case
        assert default >= 0.98, case
        assert default - 1 >= 0.8 * (best - 1) or not has_room, (case, default, best)
        defaults.append(default)
        baselines.append(baseline)
    assert len(defaults) == 6
    assert statistics.geometric_mean(defaults) > statistics.geometric_mean(baselines)
