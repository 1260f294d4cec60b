import os
import signal
import subprocess
from pathlib import Path

import forkserver
import pytest
from hypothesis import settings
from toolchain import COMPILERS, MISSING, need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores these, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's."""
    os.environ["WHYMISS_CACHE"] = str(tmp_path_factory.mktemp("cache") / "whymiss")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Workers steal from the end, and a second one would only wait for the guest's boot."""
    items.sort(key=lambda item: "guest" not in item.fixturenames)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    forkserver.is_allowed = not item.get_closest_marker("fresh")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With WHYMISS_REQUIRE_PACKAGES set, a skip for want of a package is a failure."""
    report = yield
    strict = os.environ.get("WHYMISS_REQUIRE_PACKAGES")
    if strict and report.skipped and MISSING in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = str(report.longrepr)
    return report


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build(source, *flags, compiler=None) compiles a program once and returns its path."""
    built = {}

    def compile_once(source, *flags, compiler=None):
        source = Path(source)
        compiler = compiler or COMPILERS[source.suffix]
        key = source, flags, compiler
        if key not in built:
            need(compiler)
            output = tmp_path_factory.mktemp(source.stem) / source.stem
            subprocess.run([compiler, source, "-o", output, *flags], cwd=output.parent, check=True)
            built[key] = output
        return built[key]

    return compile_once
