"""`whymiss sample` with the timer, which every computer has."""

import contextlib
import ctypes.util
import json
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from driver import WHYMISS, execute, query, started, whymiss
from sampling.support import unprivileged
from toolchain import EXAMPLES, need

from whymiss.monitor import Monitor

CHASES = Path(__file__).parent / "programs/chases.c"
SAMPLE = "sample", "--source", "timer"


@pytest.fixture(scope="module")
def chases(build):
    return build(CHASES, "-O2", "-g", "-pthread")


def sample(profile, *words, **options):
    result = whymiss(*SAMPLE, "-o", profile, *words, **options)
    assert result.returncode == 0, result.stderr
    return result


def linked_with(name):
    return f"-l:{ctypes.util.find_library(name) or pytest.skip(f'no {name}')}"


def seconds_by_variable(profile):
    sql = "SELECT object, sum(memtime) AS time FROM costs GROUP BY ALL ORDER BY time DESC"
    return {row["object"]: row["time"] for row in query(profile, sql)}


@contextlib.contextmanager
def running(chases):
    with started([chases, "ready"], text=True) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


@contextlib.contextmanager
def sampled_live(profile, *words):
    """For a program that runs until its input ends."""
    with started([*WHYMISS, *SAMPLE, "--live", "-o", profile, *words], text=True) as process:
        link = re.search("the link is in (.*)", process.stderr.readline())[1]
        yield process, Monitor(Path(link))
        process.stdin.close()
        assert process.wait() == 0


def test_each_kind_of_variable_gets_its_name_and_its_time(chases, tmp_path):
    sample(tmp_path / "p", "--", "sh", "-c", f"{chases}; true")
    seconds = seconds_by_variable(tmp_path / "p")
    spent = {
        "fixed": 0.2,
        "mesh->cells": 0.2,
        "local": 0.2,
        "mapped": 0.2,
        "second": 0.2,
        "first": 0.1,
    }
    assert {name: seconds.get(name, 0) for name in spent} == pytest.approx(spent, rel=0.45)
    sql = "SELECT DISTINCT object, peak_bytes, element_type FROM objects WHERE object = 'second'"
    assert [tuple(row.values()) for row in query(tmp_path / "p", sql)] == [
        ("second", 60000, "slot")
    ]
    [touch] = query(
        tmp_path / "p", "SELECT sum(bytes) AS n FROM first_touches WHERE object = 'mapped'"
    )
    assert touch["n"] == 16 << 17


def test_ranks_share_a_profile_and_a_stride_that_is_known_only_at_run_time(build, tmp_path):
    program = build(CHASES.with_name("sized.f90"), "-O2", "-g")
    for rank in "01":
        variables = {"PMI_RANK": rank, "PMI_SIZE": "2"}
        text = sample(tmp_path / "p", "--", program, env=os.environ | variables).stderr
    [total] = query(tmp_path / "p", "SELECT count(*) AS n FROM samples")
    assert f"{total['n']} samples, 2 ranks." in text and text.count("is walked") == 1
    assert "1. On ranks 0-1: depth is walked in steps of 12,008 bytes" in text
    assert "mpirun -n 2 whymiss record" in text
    nodes = whymiss("report", tmp_path / "p", "--by", "numa").stdout.split("\n\n")[1].splitlines()
    pairs = query(tmp_path / "p", "SELECT DISTINCT node, home, remote FROM node_latencies")
    assert sum(line.lstrip()[0].isdigit() for line in nodes) == len(pairs)


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal", "mimalloc"])
def test_operator_new_is_seen_under_an_allocator_that_has_its_own(build, tmp_path, allocator):
    program = build(CHASES.with_name("vectors.cpp"), "-O2", "-g", linked_with(allocator))
    sample(tmp_path / "p", "--", program)
    assert list(seconds_by_variable(tmp_path / "p"))[:2] == ["longer", "shorter"]


@pytest.mark.parametrize("allocator", ["c", "jemalloc"])
def test_blocks_in_a_flood_have_names_and_estimated_sizes(build, tmp_path, allocator):
    program = build(CHASES.with_name("flood.c"), "-O2", "-g", linked_with(allocator))
    text = sample(tmp_path / "p", "--", program).stderr
    seconds = seconds_by_variable(tmp_path / "p")
    spent = {"older": 0.3, "newer": 0.2, "rare": 0.1}
    assert {name: seconds.get(name, 0) for name in spent} == pytest.approx(spent, rel=0.45), seconds
    sql = "SELECT object, max(peak_bytes) AS size FROM objects GROUP BY ALL"
    sizes = {row["object"]: row["size"] for row in query(tmp_path / "p", sql)}
    assert sizes["rare"] == 512 and sizes["newer"] == pytest.approx(400_000 * 24, rel=0.1)
    assert "estimates (above all" in text


def test_sites_that_lie_mixed_in_a_flood_keep_their_own_samples(build, tmp_path):
    sample(tmp_path / "p", "--", build(CHASES.with_name("mixed.c"), "-O2", "-g"))
    seconds = seconds_by_variable(tmp_path / "p")
    spent = {"hot": 0.4, "few": 0.3}
    assert {name: seconds.get(name, 0) for name in spent} == pytest.approx(spent, rel=0.45), seconds
    assert seconds.get("cold", 0) < 0.03


def test_a_block_deep_inside_containers_without_optimisation_has_its_name(build, tmp_path):
    sample(tmp_path / "p", "--", build(CHASES.with_name("nested.cpp"), "-O0", "-g"))
    names = [
        row["object"] for row in query(tmp_path / "p", "FROM objects WHERE peak_bytes = 32768")
    ]
    assert names and not any("operator new" in name for name in names), names


@pytest.mark.parametrize("is_linked", [True, False])
def test_a_librarys_thread_locals_have_names(build, tmp_path, is_linked):
    flags = "-O2", "-g", "-pthread", "-shared", "-fPIC", "-Dmain=begin"
    library = build(CHASES.with_name("private.c"), *flags)
    preload = {"LD_PRELOAD": str(library)} if is_linked else {}
    opener = build(CHASES.with_name("opens.c"), "-ldl")
    sample(tmp_path / "p", "--", opener, library, env=os.environ | preload)
    assert list(seconds_by_variable(tmp_path / "p"))[:2] == ["passed", "direct"]


def test_thread_locals_have_names(build, tmp_path):
    program = build(CHASES.with_name("private.c"), "-O2", "-g", "-pthread")
    sample(tmp_path / "p", "--", program)
    seconds = seconds_by_variable(tmp_path / "p")
    assert list(seconds)[:2] == ["passed", "direct"]
    assert sum(list(seconds.values())[2:]) < sum(seconds.values()) / 10


@pytest.mark.parametrize(
    ("source", "variable"),
    [("columns.c", "grid"), ("lookup.c", "table"), ("particles.cpp", "world.particles")],
)
def test_an_examples_slow_variable_comes_first_without_root(build, source, variable):
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        program = shutil.copy(build(EXAMPLES / source, "-O2", "-g"), directory)
        command = [*unprivileged(), *WHYMISS, *SAMPLE, "-o", "p", "--", program]
        result = execute(command, cwd=directory)
        assert result.returncode == 0, result.stderr
        assert next(iter(seconds_by_variable(Path(directory, "p")))) == variable
    assert "timer" in result.stderr


def test_addresses_lie_in_their_variable_and_have_the_kernels_home(build, tmp_path):
    program = build(EXAMPLES / "columns.c", "-O2", "-g", str(CHASES.with_name("lingers.c")))
    with sampled_live(tmp_path / "p", "--machine", "power4", "--", program) as (_, monitor):
        next(each for each in monitor.updates() if each.totals.loads > 20)
    sql = "SELECT DISTINCT machine = estimated_on AS same, estimated_on FROM estimates"
    assert query(tmp_path / "p", sql) == [{"same": False, "estimated_on": "power4"}]
    sql = """
        SELECT min(s.address - o.address) AS low, max(s.address - o.address) AS high,
            any_value(peak_bytes) AS size, count(home) AS placed
        FROM samples s JOIN objects o USING (object_id) WHERE s.object = 'grid'
    """
    [found] = query(tmp_path / "p", sql)
    assert found["low"] < found["size"] // 10 and 0.9 < found["high"] / found["size"] < 1
    assert found["placed"] or not Path("/sys/devices/system/node").exists()


def test_running_processes_are_named_by_their_pointers_and_go_on(chases, tmp_path):
    with running(chases) as first, running(chases) as second:
        result = sample(tmp_path / "p", "--pid", f"{first.pid},{second.pid}", "--duration", "1.5")
        assert first.poll() is second.poll() is None
    seconds = seconds_by_variable(tmp_path / "p")
    assert set(list(seconds)[:2]) == {"grid->cells", "rows[]"}
    assert sum(list(seconds.values())[2:]) < sum(seconds.values()) / 5
    pids = {row["process"] for row in query(tmp_path / "p", "SELECT DISTINCT process FROM costs")}
    assert pids == {first.pid, second.pid}
    assert "Allocations were not seen" in result.stderr


def test_a_program_that_is_removed_meanwhile_keeps_the_names_that_were_read(chases, tmp_path):
    program = Path(shutil.copy(chases, tmp_path))
    with sampled_live(tmp_path / "p", "--", program, "up") as (process, monitor):
        next(each for each in monitor.updates() if each.totals.loads > 100)
        program.unlink()
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            [pid] = [
                n for n in children.read().split() if "chases" in os.readlink(f"/proc/{n}/exe")
            ]
        late = sample(tmp_path / "late", "--pid", pid, "--duration", "1")
        assert "was removed or rebuilt while it ran" in late.stderr
    assert set(list(seconds_by_variable(tmp_path / "p"))[:2]) == {"mesh->cells", "rows[]"}


def test_a_process_in_a_container_is_named_from_its_own_files(chases, tmp_path):
    if not shutil.which("unshare") or execute(["unshare", "-rm", "true"]).returncode:
        pytest.skip("no mount namespaces")
    other = shutil.copy("/bin/true", tmp_path)
    script = f"mount --bind {chases} {other} && exec {other} ready"
    with started(["unshare", "-rm", "sh", "-c", script], text=True) as process:
        assert process.stdout.readline() == "ready\n"
        sample(tmp_path / "p", "--pid", process.pid, "--duration", "1.5")
    assert set(list(seconds_by_variable(tmp_path / "p"))[:2]) == {"grid->cells", "rows[]"}


def test_ctrl_c_ends_an_attachment_and_saves_it(chases, tmp_path):
    with running(chases) as target:
        command = [*WHYMISS, *SAMPLE, "-o", tmp_path / "p", "--pid", target.pid]
        with started(command, text=True) as process:
            assert "Ctrl-C" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0
        assert target.poll() is None
    assert query(tmp_path / "p", "SELECT command FROM runs") == [
        {"command": [str(chases), "ready"]}
    ]


def test_a_command_keeps_its_input_output_and_status(tmp_path):
    script = "cat; yes | head -1; exit 7"
    result = whymiss(*SAMPLE, "-o", tmp_path / "p", "--", "sh", "-c", script, input="in\n")
    assert (result.returncode, result.stdout) == (7, "in\ny\n")
    assert "Broken pipe" not in result.stderr
    assert query(tmp_path / "p", "SELECT exit_status FROM runs") == [{"exit_status": 7}]


def test_a_signal_is_passed_on_and_the_profile_kept(chases, tmp_path):
    with started(
        [*WHYMISS, *SAMPLE, "-o", tmp_path / "p", "--", chases, "up"], text=True
    ) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 128 + signal.SIGTERM
    assert query(tmp_path / "p", "SELECT partial FROM runs") == [{"partial": True}]


def test_a_static_program_is_sampled_without_the_log(build, tmp_path):
    result = sample(tmp_path / "p", "--", build(EXAMPLES / "lookup.c", "-O2", "-g", "-static"))
    assert "because the program is linked statically" in result.stderr
    assert next(iter(seconds_by_variable(tmp_path / "p"))) == "table"


def test_a_program_on_musl_runs_without_the_log(tmp_path):
    need("musl-gcc")
    assert not execute(["musl-gcc", "-O2", "-g", EXAMPLES / "lookup.c"], cwd=tmp_path).returncode
    assert "linked with musl" in sample(tmp_path / "p", "--", tmp_path / "a.out").stderr
    assert next(iter(seconds_by_variable(tmp_path / "p"))) == "table"


def test_a_program_with_a_sanitizer_still_runs(build, tmp_path):
    program = build(CHASES.with_name("private.c"), "-O2", "-g", "-pthread", "-fsanitize=address")
    if execute([program]).returncode:
        pytest.skip("AddressSanitizer does not run here")
    sample(tmp_path / "p", "--", program)


def test_a_live_run_can_be_read_paused_and_queried(chases, tmp_path):
    with sampled_live(tmp_path / "p", "--", chases, "up") as (_, monitor):
        reading = next(each for each in monitor.updates() if each.totals.loads > 300)
        assert "timer" in reading.sampler
        assert {each.name for each in reading.variables[:2]} == {"mesh->cells", "rows[]"}
        monitor.pause()
        next(each for each in monitor.updates() if each.left_out)
    assert "paused" in json.dumps(query(tmp_path / "p", "FROM notes"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Give one thing to sample"),
        (["--pid", "1", "--", "true"], "Give one thing to sample"),
        (["--pid", "999999999"], "There is no process 999999999"),
        (["--pid", "solver"], "--pid is 'solver'"),
        (["--duration", "0", "--", "true"], "positive number of seconds"),
        (["--frequency", "0", "--", "true"], "frequency is 0"),
        (["--source", "pebbles", "--", "true"], "auto, hardware or timer"),
        (["--", "no-such-program"], "was not found"),
    ],
)
def test_a_mistake_is_named(tmp_path, words, message):
    result = whymiss("sample", *words, cwd=tmp_path)
    assert result.returncode and message in result.stderr
    assert not os.listdir(tmp_path)


def test_the_api_gives_a_profile(chases, tmp_path):
    code = f"import whymiss; print(whymiss.sample({str(chases)!r}, duration=0.1).exit_status)"
    result = execute([sys.executable, "-c", code], cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("0\n", "")
    assert "second" not in seconds_by_variable(tmp_path / "chases.1.whymiss")
