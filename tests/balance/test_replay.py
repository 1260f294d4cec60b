"""`replay --balance` and `--slow-cpu` through the command line."""

from pathlib import Path

import pytest
from driver import query, record, replay, whymiss

BENCH = Path(__file__).parents[2] / "bench"
SMALL = "--machine", BENCH / "small-caches.toml"
HALF = 4 * 128 * 1024  # of the program's data


@pytest.fixture(scope="module")
def trace(build, tmp_path_factory):
    path = tmp_path_factory.mktemp("balance") / "serial.trace"
    program = build(BENCH / "programs" / "placements.c", "-O2", "-g", "-pthread")
    assert record(path, [program, "serial-touch", 8, 45], "--threads", 8).returncode == 0
    return path


def test_moves_are_in_sql_and_the_terminal(trace, tmp_path):
    profile = tmp_path / "profile"
    result = whymiss("replay", trace, *SMALL, "--balance", " Default", "-o", profile)
    assert result.returncode == 0, result.stderr
    [row] = query(
        profile,
        """
        SELECT *, (SELECT sum(bytes) FROM moves WHERE to_nodes = [1])::BIGINT AS moved,
            (SELECT sum(size) FROM pages WHERE home = 1 AND object = 'data')::BIGINT AS there,
            (SELECT sum(remote_dram) / sum(llc_misses) FROM costs) AS remote,
            (SELECT sum(remote_dram) / sum(llc_misses) FROM baseline_costs) AS remote_before,
            (SELECT sum(weight) FROM samples) / (SELECT sum(loads + stores) FROM costs) AS sampled
        FROM balancing, what_ifs
        """,
    )
    assert row["there"] == pytest.approx(HALF, rel=0.1)
    assert row["moved"] == pytest.approx(HALF, rel=0.15)
    assert row["remote"] < 0.1 < 0.45 < row["remote_before"]
    assert row["sampled"] == pytest.approx(1, rel=0.1)  # the policy has not used them up
    assert 1 < row["gain_low"] < row["baseline_seconds"] / row["seconds"] < row["gain_high"]
    assert 0 < row["moving_seconds"] < row["seconds"] / 10
    for text in result.stderr, whymiss("report", profile, "--by", "move").stdout:
        assert "The default policy looked every" in text
        assert "% of their accesses" in text and "to node 1" in text


def test_prefetchers_do_not_hide_what_a_sweep_uses(trace, tmp_path):
    machine = tmp_path / "prefetching.toml"
    machine.write_text(f'{SMALL[1].read_text()}\n[[prefetcher]]\nkind = "stride"\nlevel = 1\n')
    profile = replay(trace, tmp_path / "profile", "--machine", machine, "--balance", "pages")
    sql = "SELECT sum(size)::BIGINT AS there FROM pages WHERE home = 1 AND object = 'data'"
    assert query(profile, sql)[0]["there"] == pytest.approx(HALF, rel=0.1)


def test_own_bindings_hold_in_a_replay(build, tmp_path):
    program = build(Path(__file__).parent / "programs" / "bound.c", "-O2", "-g")
    assert record(tmp_path / "trace", [program], "--threads", 8).returncode == 0
    options = *SMALL, "--balance", "default", "--slow-cpu", "4"
    profile = replay(tmp_path / "trace", tmp_path / "profile", *options)
    homes = query(profile, "SELECT object, avg(home) AS home FROM pages GROUP BY ALL")
    homes = {row["object"]: row["home"] for row in homes}
    assert homes["bound"] == 0 and homes["loose"] > 0.9
    assert query(profile, "SELECT cpu FROM threads") == [{"cpu": 4}]


def test_a_slow_cpu_stretches_its_thread_alone(trace, tmp_path):
    profile = replay(trace, tmp_path / "profile", *SMALL, "--slow-cpu", "2, 3 = .25")
    rows = query(profile, "SELECT slowdown FROM threads ORDER BY cpu")
    assert [row["slowdown"] for row in rows] == pytest.approx([1, 1, 4, 4, 1, 1, 1, 1], rel=0.01)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--balance", "best"], "choose from default, pages, baseline"),
        (["--balance", "default", "--what-if", "interleave data"], "leave out --what-if"),
        (["--balance", "default", "--interval", "nan"], "--interval is nan"),
        (["--interval", "1"], "add --balance"),
        (["--slow-cpu", "1=2"], "a speed from 0.01 to 1"),
        (["--slow-cpu", "8"], "has no CPU 8"),
    ],
)
def test_refusals(trace, tmp_path, options, words):
    result = whymiss("replay", trace, *SMALL, *options, cwd=tmp_path)
    assert result.returncode and words in result.stderr
    assert not list(tmp_path.iterdir())
