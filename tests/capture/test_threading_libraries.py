"""Calls from these files count as the library's own, and not the program's."""

import pytest

from whymiss.capture.hooks import is_threading_library


@pytest.mark.parametrize("name", ["ld-linux-x86-64.so.2", "ld-2.28.so", "ld-musl-x86_64.so.1"])
def test_a_loader_is_part_of_the_c_library(name):
    assert is_threading_library(f"/lib/{name}")


def test_a_program_may_be_named_like_a_loader():
    assert not is_threading_library("/build/ld-new")
