from pathlib import Path

import pytest

import whymiss
from whymiss.pipeline.fast import pacer

BRISK = pacer.Pace(start=0.02, savings=0.05, accesses=200_000, longest=0.04, glimpses=2000)


@pytest.fixture(scope="session")
def estimated(build, tmp_path_factory):
    """estimated(name, *flags, **options) profiles one of programs/, with short bursts."""

    def run(name, *flags, warm_up=BRISK.longest, **options):
        source = Path(__file__).parent / "programs" / name
        program = build(source, "-g", "-O2", f"-I{whymiss.include_directory()}", *flags)
        output = tmp_path_factory.mktemp("fast") / "run.whymiss"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pacer, "PACE", BRISK._replace(longest=warm_up))
            return whymiss.run([program], fast=True, output=output, **options)

    return run
