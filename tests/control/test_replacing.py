"""Replacements get the same arguments, reach the original, and disturb no caller."""

import pytest
from driver import TWO_LEVEL, execute, record
from driver import whymiss as command

import whymiss

SCALED = sum(i + 15 + 6 * i for i in range(10))


@pytest.fixture
def options(program):
    library = program("replacements.c", "-shared", "-fPIC")
    names = {"scale": "", "note": ":twice", "depth": "", "cbrt": "", "exp": " : my_exp"}
    return [f"--replace={name}={library}{symbol}" for name, symbol in names.items()]


@pytest.mark.parametrize("more", [(), ("--start-paused",)], ids=["measured", "bare"])
def test_replacements(program, options, more, tmp_path):
    replaced = program("replaced.c", "-lm")
    assert execute([replaced]).stdout == f"{SCALED + 5} 10 5 3\n"
    result = record(tmp_path / "t", ["sh", "-c", '"$0"; true', replaced], *options, *more)
    assert result.stdout == f"{2 * SCALED + 5} 20 {5 + 5 * 100} {-2 + 10}\n", result.stderr
    profile = whymiss.replay(tmp_path / "t", machine=TWO_LEVEL, output=tmp_path / "p")
    assert profile.query("SELECT 1 FROM notes WHERE note LIKE 'note was replaced by twice%'")


def test_overloads_are_not_guessed_between(program, tmp_path):
    library = program("replacements.c", "-shared", "-fPIC")
    options = "--machine", TWO_LEVEL, "-o", tmp_path / "p", f"--replace=descend={library}:depth"
    result = command("run", *options, "--", program("leaving.cpp"))
    assert result.returncode
    assert "has 2 functions called descend" in " ".join(result.stderr.split())
