"""Where the processor is not x86-64, there is no instruction decoder, and no program is started."""

import sys
from pathlib import Path

import pytest
from driver import execute

TRACE = Path(__file__).parent.parent / "replay" / "data" / "version-2.trace"
AS_ON_ARM = """
import os, sys
os.uname = lambda real=os.uname(): os.uname_result((*real[:4], "aarch64"))
sys.modules["iced_x86"] = None
from whymiss.cli import main
main()
"""


def on_arm(*arguments, cwd):
    return execute([sys.executable, "-c", AS_ON_ARM, *arguments], cwd=cwd)


@pytest.mark.parametrize(
    "command",
    [
        "run -- true",
        "run --probes-only --probe probe.py -- true",
        "record -- true",
        "sample -- true",
        "balance -- true",
        "apply plan.toml -- true",
        "machine calibrate",
        "machine dram-map",
    ],
)
def test_what_needs_x86_says_so(command, tmp_path):
    (tmp_path / "plan.toml").write_text('version = 1\n[threads]\nbind = "compact"\n')
    result = on_arm(*command.split(), cwd=tmp_path)
    assert result.returncode == 2
    assert "needs an x86-64 processor, and this is aarch64" in result.stderr


def test_traces_and_profiles_are_read(tmp_path):
    for command in [
        ("replay", TRACE, "--machine", "zen4", "-o", "replayed.whymiss"),
        ("report", "replayed.whymiss", "--html", "page.html"),
        ("diff", "replayed.whymiss", "replayed.whymiss"),
    ]:
        result = on_arm(*command, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert (tmp_path / "page.html").exists()
