from pathlib import Path

import pytest
from sampled import scenes
from toolchain import need

SOURCE = Path(__file__).parent / "programs" / "arrays.c"


@pytest.fixture(scope="session")
def program(build):
    need("nm", "objdump")
    return scenes.Program(build(SOURCE, "-O2", "-g", "-fno-tree-vectorize", "-pie", "-fPIE"))


@pytest.fixture(scope="session")
def parallel(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("parallel") / "p"
    return scenes.profile(path, scenes.contended_and_remote(program), estimate=scenes.MACHINE)


@pytest.fixture(scope="session")
def timed(program, tmp_path_factory):
    samples, counts = scenes.two_phases(program)
    return scenes.profile(tmp_path_factory.mktemp("timed") / "p", samples, counts=counts)
