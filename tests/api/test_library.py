"""The library as a guest in its caller's process."""

import sys
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import numpy as np
import pytest
from driver import TWO_LEVEL, execute
from outcomes import GRID, OBJECTS, SOLVE_20, outcome, row, save, solver

import whymiss

COUNTER = """
#include <stdlib.h>
volatile long cell;
int main(int argc, char **argv) {
    for (int n = atoi(argv[1]); n--;) cell = n;
    return argc - 2;
}
"""
STATE = """
import ctypes, gc, os, resource, signal, sys, threading, whymiss

def state():
    gc.collect()
    reaper = ctypes.c_int()
    libc.prctl(37, ctypes.byref(reaper), 0, 0, 0)  # PR_GET_CHILD_SUBREAPER
    return (
        list(map(signal.getsignal, signal.valid_signals())), signal.pthread_sigmask(0, []),
        dict(os.environ), os.getcwd(), resource.getrlimit(resource.RLIMIT_NOFILE), reaper.value,
        libc.personality(0xFFFFFFFF), gc.get_threshold(), gc.isenabled(), os.sched_getaffinity(0),
        sorted(os.listdir("/proc/self/fd")),
    )

libc = ctypes.CDLL(None)
libc.prctl(36, 1, 0, 0, 0)
resource.setrlimit(resource.RLIMIT_NOFILE, (500, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
signal.signal(signal.SIGTERM, print)
before = state()
whymiss.run(sys.argv[1:]).query("FROM by_object")
whymiss.replay(whymiss.record(sys.argv[1:]))
assert state() == before, [pair for pair in zip(before, state()) if pair[0] != pair[1]]
"""
INTERRUPTED = """
import os, signal, sys, whymiss

class Impatient(whymiss.Observer):
    def count(self, accesses):
        if accesses > 1_000_000:
            os.kill(os.getpid(), signal.SIGINT)

try:
    whymiss.run(sys.argv[1:], output="p", observer=Impatient())
except KeyboardInterrupt:
    print(whymiss.open("p").partial, whymiss.open("p").exit_status)
"""


@pytest.fixture(scope="module")
def counter(build, tmp_path_factory):
    (source := tmp_path_factory.mktemp("counter") / "counter.c").write_text(COUNTER)
    return build(source, "-O1", "-g")


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return whymiss.open(save(tmp_path_factory.mktemp("api") / "p", solver()))


def test_importing_loads_nothing_more():
    script = "import sys, whymiss; print(*(name for name in sys.modules if 'whymiss' in name))"
    assert execute([sys.executable, "-c", script]).stdout == "whymiss\n"
    assert all(getattr(whymiss, name) for name in dir(whymiss)) and not hasattr(whymiss, "rnu")


def test_it_prints_nothing_and_leaves_the_process_as_it_was(counter, tmp_path):
    result = execute([sys.executable, "-c", STATE, counter, 10], cwd=tmp_path)
    assert (result.stderr, result.stdout, result.returncode) == ("", "", 0)


def test_ctrl_c_keeps_the_profile_and_then_reaches_the_caller(counter, tmp_path):
    result = execute([sys.executable, "-c", INTERRUPTED, counter, -1], cwd=tmp_path)
    assert result.stdout == "True -2\n", result.stderr


def test_threads_may_run_programs_at_once(counter, tmp_path, monkeypatch):
    def stores(command):
        profile = whymiss.run(command, machine=TWO_LEVEL)
        [row] = profile.query("SELECT stores FROM by_object WHERE object = ?", ["cell"])
        return row["stores"], profile.exit_status

    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(2) as pool:
        commands = [counter, 100], [counter, 200, "fail"], [counter, 300]
        assert list(pool.map(stores, commands)) == [(100, 0), (200, 1), (300, 0)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: whymiss.run([]), "empty"),
        (lambda: whymiss.run("no such program"), "no such program"),
        (lambda: whymiss.run(["true", "a\0b"]), "null"),
        (lambda: whymiss.run("true", threads=0), "threads"),
        (lambda: whymiss.run("true", ranks_per_machine=-1), "ranks"),
        (lambda: whymiss.run("true", section_size=3), "power of two"),
        (lambda: whymiss.run("true", live=True, port=70_000), "port"),
        (lambda: whymiss.record("true", max_size=10), "64 KiB"),
        (lambda: whymiss.replay([]), "Name a trace"),
        (lambda: whymiss.open("absent"), "no profile"),
    ],
)
def test_a_mistake_raises_a_sentence(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(whymiss.WhymissError, match=message):
        call()


def test_rows_arrays_tables_and_frames_agree(profile):
    sql = "SELECT line, loads FROM costs WHERE loads <= $most ORDER BY line, loads"
    lines, loads, most = [20, 21, 21, None], [800, 100, 100, 100], {"most": 800}
    rows = [{"line": a, "loads": b} for a, b in zip(lines, loads, strict=True)]
    assert profile.query(sql, most) == rows == profile.arrow(sql, most).to_pylist()
    arrays = profile.numpy(sql, most)
    assert arrays["line"].tolist() == lines and arrays["loads"].dtype == np.int64
    frame = profile.pandas(sql, most)
    assert frame["loads"].tolist() == loads and frame["line"].isna().sum() == 1


def test_a_parameter_stays_text(profile):
    assert profile.query("SELECT count(*) n FROM costs WHERE object = ?", ["' OR true --"]) == [
        {"n": 0}
    ]
    with pytest.raises(whymiss.WhymissError, match="query failed"):
        profile.query("SELECT ?")


@pytest.mark.parametrize(("method", "module"), [("arrow", "pyarrow"), ("pandas", "pandas")])
def test_a_missing_extra_is_named(profile, monkeypatch, method, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(whymiss.WhymissError, match=rf"pip install 'whymiss\[{method}\]'"):
        getattr(profile, method)("SELECT 1")


def test_repr_says_what_ran_where(profile):
    assert repr(profile) == f"<Profile {profile.path}: ./app in.dat on two-level>"


def test_a_notebook_shows_names_as_text(tmp_path):
    name = "<img src=x onerror=alert(1)>&amp;"
    objects = [OBJECTS[0]._replace(name=name)]
    made = outcome([row(SOLVE_20, GRID, 10)], objects=objects, command=["<i>"], notes=["<b>"])
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(whymiss.open(save(tmp_path / "p", made))._repr_html_())
    assert tags == {"div", "h4", "table", "tr", "th", "td", "p"}
    assert {name, "100.0%", "app.c:20", "<b>"} <= set(texts)
