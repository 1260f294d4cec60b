"""However a run ends, the profile of what ran is kept and nothing is left hanging."""

import os
import select
import signal
from pathlib import Path

import pytest
from driver import (
    TIMEOUT,
    TWO_LEVEL,
    assert_expected_accesses,
    run,
    run_command,
    run_like_native,
    started,
    whymiss,
)


@pytest.fixture
def program(build):
    return build(Path(__file__).parent / "programs" / "ending.c", "-O2", "-g", "-pthread")


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where a core dump would go
    return Path("out.whymiss")


def is_partial(profile):
    report = whymiss("report", profile)
    assert report.returncode == 0, report.stderr
    return "partial" in (report.stdout + report.stderr).lower()


def assert_ends_partial(process, profile, number):
    _, stderr = process.communicate(timeout=TIMEOUT)
    assert process.returncode in {128 + number, -number}, stderr
    assert "Traceback" not in stderr
    assert is_partial(profile)
    assert_expected_accesses(profile, stderr)


def running(profile, program, ending):
    return started(run_command(profile, [program, ending], TWO_LEVEL), text=True)


@pytest.mark.parametrize("status", [0, 1, 139])
def test_exit_is_complete_whatever_its_status(profile, program, status):
    result = run_like_native(profile, [program, "exit", status], TWO_LEVEL)
    assert result.returncode == status
    assert not is_partial(profile)
    assert_expected_accesses(profile, result.stderr)


@pytest.mark.parametrize(
    ("ending", "number"),
    [
        ("segfault", signal.SIGSEGV),
        ("segfault-in-thread", signal.SIGSEGV),
        ("abort", signal.SIGABRT),
        ("illegal", signal.SIGILL),
        ("kill", signal.SIGKILL),
    ],
)
def test_crash(profile, program, ending, number):
    with running(profile, program, ending) as process:
        assert_ends_partial(process, profile, number)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("ending", ["sleep", "spin"])
def test_program_killed(profile, program, ending, number):
    with running(profile, program, ending) as process:
        os.kill(int(process.stdout.readline()), number)
        assert_ends_partial(process, profile, number)


@pytest.mark.parametrize("ending", ["sleep", "spin"])
def test_ctrl_c(profile, program, ending):
    with running(profile, program, ending) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        assert_ends_partial(process, profile, signal.SIGINT)


def test_ctrl_c_that_the_program_handles(profile, program):
    with running(profile, program, "catch") as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        _, stderr = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0, stderr
    assert stderr.count("expect witness") == 2
    assert_expected_accesses(profile, stderr)


def test_whymiss_terminated(profile, program):
    """As by a batch system at the end of a job's time."""
    with running(profile, program, "spin") as process:
        process.stdout.readline()
        process.terminate()
        assert_ends_partial(process, profile, signal.SIGTERM)


@pytest.mark.parametrize(("ending", "processes"), [("spin", 1), ("read", 1), ("family", 2)])
def test_whymiss_killed(profile, program, ending, processes):
    with running(profile, program, ending) as process:
        handles = [os.pidfd_open(int(process.stdout.readline())) for _ in range(processes)]
        process.kill()
        process.wait()
        process.stdin.close()  # sends a reader on to code that was never translated
        for handle in handles:
            ended, _, _ = select.select([handle], [], [], TIMEOUT)
            os.close(handle)
            assert ended


def test_child_that_outlives_the_program_finishes(profile, program):
    result = run_like_native(profile, [program, "orphan"], TWO_LEVEL)
    assert result.stdout == "orphan 1.5\n"
    assert_expected_accesses(profile, result.stderr)


def test_child_that_its_parent_never_reaped_goes_away(profile):
    parent = "true & echo $! >child; exec sleep 0.3"
    script = f"({parent}); read child <child; while kill -0 $child; do sleep 0.1; done"
    assert run(profile, ["sh", "-c", script], TWO_LEVEL, cwd=profile.parent).returncode == 0


def test_force_lets_a_partial_run_replace_only_another(profile, program):
    def crash(output):
        return whymiss("run", "--force", "-o", output, "--", program, "kill").stderr

    run(profile, ["true"], TWO_LEVEL)
    assert "out.1.whymiss" in crash(profile)
    assert not is_partial(profile) and is_partial("out.1.whymiss")
    crash("out.1.whymiss")
    assert sorted(os.listdir()) == ["out.1.whymiss", "out.whymiss"]
