"""The commands that skip the parser must take their words as it does."""

import sys

import pytest

import whymiss
from whymiss.cli.commands import dispatch
from whymiss.cli.plain import run_plainly


@pytest.fixture
def calls(monkeypatch):
    made = []

    def note(subject, observer, **options):
        words = subject if isinstance(subject, str) else list(subject)
        made.append((words, options.get("output"), options.get("force", False)))

    monkeypatch.setattr(whymiss, "sample", note)
    monkeypatch.setattr(whymiss, "import_samples", note)
    return made


@pytest.mark.parametrize(
    "line",
    [
        "sample -- ./a -o b --force -- c",
        "sample --force --output p -- a",
        "import perf.data -o p",
        "import -o p --force perf.data",
    ],
)
def test_plain_words_mean_the_same_to_the_parser(calls, monkeypatch, line):
    monkeypatch.setattr(sys, "argv", ["whymiss", *line.split()])
    assert run_plainly(line.split()) == dispatch(line.split()) == 0
    plain, parsed = calls
    assert plain == parsed


@pytest.mark.parametrize(
    "line",
    [
        "",
        "sample --",
        "sample a",
        "sample -o -- a",
        "sample -o p -o q -- a",
        "sample --help -- a",
        "import a b",
        "import a -o --force",
        "apply plan --force -- a",
    ],
)
def test_other_words_are_left_to_it(calls, line):
    assert run_plainly(line.split()) is None and not calls
