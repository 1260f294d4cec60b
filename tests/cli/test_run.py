import os
import pty
import sys

import pytest
from driver import TWO_SOCKET, execute, query, run, run_command, whymiss

pytestmark = pytest.mark.fresh


def test_the_program_keeps_its_streams_and_status(tmp_path):
    result = run(tmp_path / "p", ["sh", "-c", "cat; exit 7"], input="typed")
    assert (result.returncode, result.stdout) == (7, "typed")
    assert "memory time has" in result.stderr and "\x1b" not in result.stderr
    assert result.stderr.endswith(f"Next: whymiss report {tmp_path}/p --html {tmp_path}/p.html\n")


def test_the_programs_arguments_are_its_own(tmp_path):
    words = ["--help", "-h", "--version", "--force", "-o", "--", "", "none", "[1]", "{}", "a b"]
    result = run(tmp_path / "p", ["sh", "-c", 'printf "%s\\n" "$@"', "sh", *words])
    assert result.stdout.splitlines() == words


def test_a_killed_program_leaves_a_partial_profile(tmp_path):
    result = run(tmp_path / "p", ["sh", "-c", "kill -TERM $$"])
    assert result.returncode == 128 + 15
    assert "partial" in result.stderr
    assert query(tmp_path / "p", "SELECT partial FROM runs") == [{"partial": True}]


def test_default_names_are_numbered(tmp_path):
    for _ in range(2):
        assert whymiss("run", "--", "true", cwd=tmp_path).returncode == 0
    assert sorted(os.listdir(tmp_path)) == ["true.1.whymiss", "true.2.whymiss"]


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "."],
        ["-o", "absent/p"],
        ["--machine", "zen9"],
        ["--threads", "0"],
        ["--bind", "sideways"],
        ["--section-size", "100"],
        ["--ranks-per-machine", "0"],
    ],
)
def test_refusals_come_before_the_program_starts(tmp_path, options):
    result = whymiss("run", *options, "--", "touch", "ran", cwd=tmp_path)
    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == 1
    assert os.listdir(tmp_path) == []


def test_thread_options_reach_the_simulation(tmp_path):
    options = "--machine", TWO_SOCKET, "--threads", "3", "--bind", "5-7", "--section-size", "1KiB"
    command = "printenv", "OMP_NUM_THREADS"
    assert whymiss("run", *options, "-o", tmp_path / "p", "--", *command).stdout == "3\n"
    assert query(tmp_path / "p", "SELECT cpu, node FROM threads") == [{"cpu": 5, "node": 1}]


def test_a_terminal_shows_progress(tmp_path):
    screen, terminal = pty.openpty()
    command = run_command(tmp_path / "p", ["sleep", "1"])
    execute(command, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b" s\x1b[K" in shown.read(4096)


@pytest.mark.parametrize("module", ["profile.destination", "placement.plan.running"])
def test_nothing_heavy_is_imported_before_it_is_needed(module):
    script = f"import sys, whymiss.cli, whymiss.{module}; print(*sys.modules)"
    modules = execute([sys.executable, "-c", script]).stdout.split()
    assert "whymiss.cli" in modules
    assert not {"duckdb", "numpy", "rich"} & set(modules)
