import subprocess
from functools import partial
from pathlib import Path

import pytest
from driver import started
from sampling.hardware import Computer
from sampling.support import Toucher

from whymiss.errors import WhymissError
from whymiss.sampling import Sampler, page_faults


@pytest.fixture(scope="session")
def perf_events():
    try:
        Sampler(page_faults())
    except WhymissError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def toucher_path(build, perf_events):
    return build(Path(__file__).parent / "programs" / "toucher.c", "-O1", "-g", "-pthread")


@pytest.fixture
def toucher(toucher_path):
    with started([toucher_path], text=True, bufsize=1, stderr=subprocess.DEVNULL) as process:
        yield Toucher(process)


@pytest.fixture
def computer(tmp_path, monkeypatch, perf_events):
    """computer(processor, ...) is a stand-in with that processor's sysfs and rules."""
    return partial(Computer, tmp_path, monkeypatch)
