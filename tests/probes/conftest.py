from pathlib import Path

import pytest

import whymiss

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="package")
def known(build):
    return build(PROGRAMS / "known.c", "-O2", "-g")


@pytest.fixture(scope="package")
def trace(known, tmp_path_factory):
    """It holds no details."""
    return whymiss.record(known, output=tmp_path_factory.mktemp("probes") / "known.trace").path
