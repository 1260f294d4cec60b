"""One boot of the guest serves every test here, however many workers share them.

Each test module is one scenario. Its `scenario(directory, build)` puts files into `directory`
and returns a script, which `bash -eu` runs there as root in the guest. Its tests ask for `guest`,
which is that directory afterwards, with the script's `stdout` and `stderr`. Every scenario starts
with automatic NUMA balancing off, huge pages on request, and perf_event_paranoid at 2.
"""

import compileall
import fcntl
import os

import pytest
from guest.boot import CHECKOUT, QEMU, UNPACKED, boot
from toolchain import MISSING, need


@pytest.fixture(scope="session")
def booted(request, tmp_path_factory, build):
    need(QEMU)
    if not (UNPACKED / "vmlinuz").exists():
        pytest.skip(f"{MISSING}: a kernel for the guest; run tests/guest/unpack")
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    directory = shared / "guest"
    with open(shared / "guest.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            items = request.session.items
            modules = dict.fromkeys(item.module for item in items if "guest" in item.fixturenames)
            scenarios = [_stage(module, directory, build) for module in modules]
            # Under emulation, compiling one module would take longer than importing all.
            compileall.compile_dir(CHECKOUT / "src", quiet=1)
            boot(directory, scenarios)
    return directory


def _place_of(module, directory):
    return directory / module.__name__.rpartition(".")[2]


def _stage(module, directory, build):
    place = _place_of(module, directory)
    place.mkdir(parents=True)
    (place / "scenario.sh").write_text(module.scenario(place, build))
    return place


@pytest.fixture(scope="module")
def guest(request, booted):
    place = _place_of(request.module, booted)
    assert (place / "status").exists(), (booted / "console").read_text()
    assert (place / "status").read_text() == "0\n", (place / "stderr").read_text()
    return place
