"""What sets RHEL 8 apart: Linux 4.18, and a libpthread that asks to be initialised first."""

import signal
from pathlib import Path

from driver import (
    TIMEOUT,
    TWO_SOCKET,
    assert_expected_accesses,
    execute,
    run_command,
    run_here_like_native,
    started,
)

PROGRAMS = Path(__file__).parent / "programs"
FLAGS = "-O2", "-g", "-pthread"
LIBRARY = *FLAGS, "-shared", "-fPIC"


def test_without_later_system_calls(build, tmp_path):
    """One child outlives the command."""
    profile, program = tmp_path / "out.whymiss", build(PROGRAMS / "ending.c", *FLAGS)
    command = ["sh", "-c", '(sleep 0.2; "$0" exit 0) & "$0" exit 3', program]
    result = execute([build(PROGRAMS / "old_kernel.c"), *run_command(profile, command)])
    assert result.returncode == 3, result.stderr
    assert result.stderr.count("expect witness") >= 2
    assert_expected_accesses(profile, result.stderr)


def test_signal_is_passed_on_without_pidfds(build, tmp_path):
    command = run_command(tmp_path / "out.whymiss", ["sh", "-c", "echo ready; read line"])
    with started([build(PROGRAMS / "old_kernel.c"), *command]) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait(TIMEOUT) in {-signal.SIGTERM, 128 + signal.SIGTERM}
    assert (tmp_path / "out.whymiss").exists()


def test_another_library_is_initialised_first(build, tmp_path):
    rival = build(PROGRAMS / "plugin.c", *LIBRARY, "-DNUMBER=1", "-Wl,-z,initfirst")
    libraries = "-Wl,--no-as-needed", build(PROGRAMS / "early_thread.c", *LIBRARY), rival
    program = build(PROGRAMS / "hazards" / "thread_in_constructor.c", *FLAGS, *libraries)
    result = run_here_like_native(tmp_path / "out.whymiss", [program], TWO_SOCKET)
    assert result.returncode == 0, result.stderr
    assert_expected_accesses(tmp_path / "out.whymiss", result.stderr)
