"""The commands that start no program."""

import csv
import io
import json
import os
import signal
import time

import pytest
from driver import TWO_SOCKET, WHYMISS, query, started, whymiss
from outcomes import save, solver

pytestmark = pytest.mark.fresh


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return save(tmp_path_factory.mktemp("cli") / "solver.whymiss", solver())


def test_report(profile):
    result = whymiss("report", profile, "--by", "line", "--top", "1")
    assert (result.returncode, result.stderr) == (0, "")
    assert "app.c:20" in result.stdout and "app.c:21" not in result.stdout


def test_report_on_an_ascii_terminal(profile):
    result = whymiss("report", profile, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "#####" in result.stdout


def test_json_has_plain_values_and_loses_no_column(profile):
    sql = (
        "SELECT sum(loads) a, 1.5 a, NULL b, 'nan'::DOUBLE c, [1] d, DATE '2020-01-02' e FROM costs"
    )
    assert query(profile, sql) == [
        {"a": 2100, "a_1": 1.5, "b": None, "c": None, "d": [1], "e": "2020-01-02"}
    ]
    assert query(profile, "SELECT * FROM samples") == []


def test_csv_quotes_text(profile):
    result = whymiss("query", profile, """SELECT 'f<a, "b">' AS f, NULL AS n""", "--format", "csv")
    assert list(csv.reader(io.StringIO(result.stdout))) == [["f", "n"], ['f<a, "b">', ""]]


def test_csv_holds_no_formulas(profile):
    result = whymiss("query", profile, "SELECT '=1+1' AS name, -1 AS n", "--format", "csv")
    assert result.stdout == "name,n\n'=1+1,-1\n"


def test_a_table_says_when_it_is_cut_short(profile):
    result = whymiss("query", profile, "SELECT '[b]' AS text, range FROM range(1001)")
    assert result.stdout.count("[b]") == 1000
    assert "first 1,000 rows" in result.stderr


@pytest.mark.parametrize("format", ["csv", "json"])
def test_a_reader_may_leave_early(profile, format):
    with started(
        [*WHYMISS, "query", profile, "FROM range(1000000)", "--format", format]
    ) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c_ends_a_query(profile, tmp_path):
    begun = tmp_path / "begun.csv"
    sql = f"COPY (SELECT 1) TO '{begun}'; SELECT sum(hash(range)) FROM range(1000000000000)"
    with started([*WHYMISS, "query", profile, sql]) as process:
        while not begun.exists() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30) == (b"", b"")
        assert process.returncode == -signal.SIGINT


def test_machines():
    assert "zen4-2socket" in whymiss("machine", "list").stdout
    assert "Estimate" in whymiss("machine", "show", "power4-2socket").stdout
    shown = json.loads(whymiss("machine", "show", "zen4", "--format", "json").stdout)
    assert [cache["size"] for cache in shown["caches"]] == [32 << 10, 1 << 20, 32 << 20]


def test_hybrid_cores_and_huge_pages_are_shown(tmp_path):
    extra = 'threads_per_core = 2\nsingle_thread_cores = 3\nhuge_pages = "madvise"\n'
    (tmp_path / "m.toml").write_text(extra + TWO_SOCKET.read_text())
    shown = whymiss("machine", "show", tmp_path / "m.toml").stdout
    assert "5 cores with 2 threads and 3 with one (13 CPUs)" in shown
    assert "huge pages: where madvise asks" in shown


def test_a_query_knows_every_view(profile):
    names = {row["name"] for row in query(profile, "show tables")}
    assert names >= {"costs", "sharing", "pages", "locks", "barriers"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "absent"], "no profile absent"),
        (["report", "/"], "not a profile"),
        (["report", "PROFILE", "--by", "colour"], "whymiss report --help"),
        (["report", "PROFILE", "--top", "-1"], "whymiss report --help"),
        (["report", "PROFILE", "--rank", "0"], "not of an MPI job"),
        (["query", "PROFILE", "SELECT lodas FROM costs"], "lodas"),
        (["query", "PROFILE", "-- a comment"], "empty"),
        (["machine", "show", "a\nb"], "no machine"),
        (["profile"], "whymiss --help"),
        (["run"], "-- PROGRAM"),
        (["run", "ls", "-l"], "-- PROGRAM"),
        (["run", "cc", "main.c", "-o", "main"], "-- PROGRAM"),
    ],
)
def test_a_mistake_gets_one_line(profile, arguments, message):
    result = whymiss(*(profile if word == "PROFILE" else word for word in arguments))
    assert (result.returncode, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert message in line
