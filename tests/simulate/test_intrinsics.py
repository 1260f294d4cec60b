"""The other tests run only the versions that this processor selects."""

import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
HEADERS = HERE.parent.parent / "src" / "whymiss" / "simulate"


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [([], []), ([], ["narrow"]), (["-DWHYMISS_PORTABLE"], [])],
    ids=["widest", "sse2", "plain"],
)
def test_each_version_agrees_with_obvious_loops(flags, arguments, tmp_path):
    program = tmp_path / "intrinsics"
    subprocess.run(
        ["cc", "-O2", *flags, "-I", HEADERS, HERE / "intrinsics.c", "-o", program], check=True
    )
    assert subprocess.run([program, *arguments]).returncode == 0
