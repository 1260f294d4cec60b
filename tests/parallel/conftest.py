import os

import pytest
from driver import TWO_SOCKET, WHYMISS, execute, whymiss


@pytest.fixture(scope="session")
def profiled(tmp_path_factory):
    """profiled(command, *options) gives the profile and stdout of a successful run."""

    def run(command, *options, machine=TWO_SOCKET, one_core=False, **environment):
        profile = tmp_path_factory.mktemp("run") / "out.whymiss"
        words = ["run", "-o", profile, "--machine", machine, *options, "--", *command]
        if one_core:
            confined = "taskset", "-c", min(os.sched_getaffinity(0))
            result = execute([*confined, *WHYMISS, *words], env=os.environ | environment)
        else:
            result = whymiss(*words, env=os.environ | environment)
        assert result.returncode == 0, result.stderr
        return profile, result.stdout

    return run


@pytest.fixture
def two_socket_with(tmp_path):
    """The two-socket machine with one more setting."""

    def write(setting):
        path = tmp_path / "machine.toml"
        path.write_text(f"{setting}\n{TWO_SOCKET.read_text()}")
        return path

    return write
