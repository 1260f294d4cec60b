"""What users type is read as they mean it, or refused with the remedy."""

import contextlib

import pytest
from driver import record
from hypothesis import given
from hypothesis import strategies as st

from whymiss import WhymissError
from whymiss.api.controls import control_words, read_controls
from whymiss.events.controls import Allocator, Details
from whymiss.trace.recording import Recording


@pytest.mark.parametrize(
    ("skip", "calls", "seconds"),
    [(3, 3, 0), (" 3 Calls", 3, 0), ("2.5s", 0, 2.5), ("500 MS", 0, 0.5), (".5min", 0, 30)],
)
def test_skip(skip, calls, seconds):
    controls = read_controls(only_in="f", skip=skip)
    assert (controls.skip_calls, controls.skip_seconds) == (calls, seconds)


def test_signatures_are_read_and_written_back():
    controls = read_controls(allocator=["Pool::grow (_ , Block,size)", "take"])
    assert controls.allocators == (Allocator("Pool::grow", size=3, block=2), Allocator("take"))
    assert control_words(controls)[1::2] == ["Pool::grow(_,block,size)", "take"]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"skip": 3}, "name it with --only-in"),
        ({"skip": "-1s"}, "a time such as"),
        ({"only_in": " "}, "give a function's name"),
        ({"only_in": list(map(str, range(257)))}, "256 at most"),
        ({"allocator": "f(size, size)"}, "mark up to six"),
        ({"allocator": "f(count)"}, "mark up to six"),
        ({"allocator": "f(_,_,_,_,_,_,size)"}, "mark up to six"),
        ({"replace": "f"}, "FUNCTION=LIBRARY"),
        ({"replace": "f=/no/such.so"}, "check the path"),
        ({"replace": "f=/bin/sh"}, "-shared -fPIC"),
    ],
)
def test_mistakes(options, remedy):
    with pytest.raises(WhymissError, match=remedy):
        read_controls(**options)


def test_a_library_must_have_the_symbol(program):
    library = program("replacements.c", "-shared", "-fPIC")
    with pytest.raises(WhymissError, match="has no function absent"):
        read_controls(replace=f"absent={library}")


PIECES = st.sampled_from([*"()_,=: .1sf\0é", "size", "block", "out", "ms"])


@given(st.sampled_from(["skip", "allocator", "replace"]), st.lists(PIECES).map("".join))
def test_any_text_is_read_or_refused(option, text):
    with contextlib.suppress(WhymissError):
        assert read_controls(only_in="f", **{option: text}).only_in == ("f",)


def test_a_trace_knows_what_details_it_holds(program, tmp_path):
    options = "--values", "touch", "--stack-pointers", "ALL", "--arguments", "outer"
    assert record(tmp_path / "t", [program("details.c")], *options).returncode == 0
    held = Recording(tmp_path / "t").beginning.controls.details
    assert held == Details(("touch",), ("*",), ("outer",))
