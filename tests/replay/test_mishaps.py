"""A trace that was cut short replays as far as it is whole, and nothing is overwritten unasked."""

import gzip
import os
import shutil
import time

import pytest
from driver import WHYMISS, execute, query, record, started, totals, whymiss

from whymiss.files import LEAST_ROOM
from whymiss.trace.container import Reader


def assert_partial(trace, cause):
    profile = trace.with_suffix(".whymiss")
    result = whymiss("replay", trace, "-o", profile)
    assert result.returncode == 0, result.stderr
    assert "partial" in result.stderr and cause in result.stderr
    assert query(profile, "SELECT partial FROM runs") == [{"partial": True}]
    return profile


def test_a_kill_leaves_a_trace_with_names(mixed, tmp_path):
    trace = tmp_path / "t"
    with started([*WHYMISS, "record", "-o", trace, "--", mixed, "forever"]) as process:
        while process.poll() is None and not (trace.exists() and trace.stat().st_size > 1 << 20):
            time.sleep(0.01)
    assert totals(assert_partial(trace, "was killed"), "stores")["table"][0] >= 200 * 300


def test_a_size_limit_ends_the_trace_but_not_the_program(tmp_path):
    numbers = "".join(f"{n * 7919 % 50021}\n" for n in range(50021))
    result = record(tmp_path / "t", ["sort", "-n"], "--max-size", "400 kib", input=numbers)
    assert (result.returncode, result.stdout) == (0, "".join(f"{n}\n" for n in range(50021)))
    assert "holds only the start" in result.stderr
    assert 200 << 10 < (tmp_path / "t").stat().st_size <= 400 << 10
    assert_partial(tmp_path / "t", "size limit")


def test_a_full_disk_ends_the_trace_but_not_the_program(mixed, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size={LEAST_ROOM} none {disk}"
    if execute([*private, mount]).returncode:
        pytest.skip("no small file system can be mounted here")
    script = f'{mount}; "$@"; status=$?; cp {disk}/t {tmp_path}; exit $status'
    loop = ["sh", "-c", 'for i in 1 2 3 4; do "$0"; done', mixed]
    result = execute([*private, script, "sh", *WHYMISS, "record", "-o", disk / "t", "--", *loop])
    assert (result.returncode, result.stdout.count("\n")) == (3, 4)
    assert "No space left" in result.stderr
    assert_partial(tmp_path / "t", "The trace stops")


@pytest.fixture(scope="module")
def whole(mixed, tmp_path_factory):
    trace = tmp_path_factory.mktemp("whole") / "t"
    record(trace, [mixed])
    assert len(list(Reader(trace).chunks())) > 1
    return trace.read_bytes()


def test_damage_is_not_read_as_data(whole, tmp_path):
    damaged = bytearray(whole)
    damaged[-20] ^= 1
    (tmp_path / "t").write_bytes(damaged)
    assert_partial(tmp_path / "t", "damaged")


@pytest.mark.parametrize("size", [0, 10, 100])
def test_a_trace_without_a_whole_chunk_is_refused(whole, tmp_path, size):
    (tmp_path / "t").write_bytes(whole[:size])
    result = whymiss("replay", "t", cwd=tmp_path)
    assert result.returncode and result.stderr.startswith("whymiss: ")
    assert os.listdir(tmp_path) == ["t"]


def test_only_a_trace_is_replaced_and_only_when_asked(whole, tmp_path):
    trace, other = tmp_path / "t", tmp_path / "thesis"
    trace.write_bytes(whole)
    other.write_text("years of work")
    assert "--force" in record(trace, ["true"]).stderr
    assert record(trace, ["no-such-program"], "--force").returncode
    assert "is not a trace" in record(other, ["true"], "--force").stderr
    assert "left as it is" in record(trace, ["sh", "-c", "kill $$"], "--force").stderr
    assert list(Reader(tmp_path / "t.1.trace").chunks())
    assert (trace.read_bytes(), other.read_text()) == (whole, "years of work")
    assert record(trace, ["true"], "--force").returncode == 0
    assert trace.read_bytes() != whole


def test_an_empty_file_is_replaced_when_asked(tmp_path):
    trace = tmp_path / "t"
    trace.touch()
    assert "--force" in record(trace, ["true"]).stderr
    assert record(trace, ["true"], "--force").returncode == 0
    assert os.listdir(tmp_path) == ["t"] and list(Reader(trace).chunks())


def test_a_packed_trace_is_to_be_unpacked(whole, tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(whole))
    assert "plain file, unpacked" in whymiss("replay", "t.gz", cwd=tmp_path).stderr


def test_default_names_are_numbered(tmp_path):
    for number in 1, 2:
        result = whymiss("record", "--", "true", cwd=tmp_path)
        assert f"Next: whymiss replay true.{number}.trace" in result.stderr
    assert whymiss("replay", "true.2.trace", cwd=tmp_path).returncode == 0
    assert sorted(os.listdir(tmp_path)) == ["true.1.trace", "true.2.1.whymiss", "true.2.trace"]


def test_file_names_need_not_be_utf8(mixed, tmp_path):
    program = shutil.copy(mixed, tmp_path / os.fsdecode(b"caf\xe9 au lait"))
    assert record(tmp_path / "t", [program]).returncode == 3
    assert whymiss("replay", tmp_path / "t", "-o", tmp_path / "p").returncode == 0
    assert totals(tmp_path / "p", "stores")["table"] == (3 * 200 * 300,)
