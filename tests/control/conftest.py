from pathlib import Path

import pytest

import whymiss


@pytest.fixture(scope="session")
def program(build):
    """program(name, *flags) builds one of programs/, which may include whymiss.h."""
    flags = "-g", "-O2", f"-I{whymiss.include_directory()}"
    return lambda name, *more: build(Path(__file__).parent / "programs" / name, *flags, *more)
