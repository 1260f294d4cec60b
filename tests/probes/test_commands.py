import json
import re
import signal
import sys

import pytest
from documented import run_examples
from driver import TWO_LEVEL, query, whymiss
from monitor.runs import FLAGS, LINES, STEPS, live_run
from probes.collecting import PROGRAMS, Collector, Collectors

import whymiss as api
from whymiss import probes

N = 256
RAISING = """from whymiss.probes import probe

@probe("accesses")
def divide(events):
    return len(events) // 0
"""
TALLYING = """from whymiss.probes import probe

@probe("stores to fixed")
def tally(events):
    with open(__file__ + ".log", "a") as log:
        print(len(events), file=log)
"""


@pytest.fixture
def observer():
    listening = api.Observer()
    listening.said = []
    listening.say = listening.said.append
    return listening


def test_the_examples(tmp_path):
    outputs = run_examples("probes.md", tmp_path)
    strides = dict(re.findall(r"\((\d+), (\d+)\)", outputs.of("--probe strides.py")))
    # Each batch loses the stride that leads to it.
    assert N * (N - 2) - 20 < int(strides[str(8 * N)]) <= N * (N - 2)
    for words in "--probes-only", "record --values":
        assert re.findall(r"grid\[(\d+)\] = (\S+) in (\w+)", outputs.of(words)) == [
            ("1000", "-1.0", "main"),
            ("1000", str(-1 + (1 + (1 + 1 / 2) / 2) / 2), "relax"),
        ]
    assert "evicted most: [('grid'" in outputs.of("--probe victims.py")
    assert re.match(
        r"<entry in relax \(\S*heat.c:14\), thread 0> 0\n<exit .* 2.0\n", outputs.of("probes.run(")
    )
    [accesses] = re.findall(r"line 7: \d+ of (\d+) missed", outputs.of("lines.so"))
    assert 2 * N * (N - 1) <= int(accesses) <= 3 * N * N  # the row above may stay in a register


def test_a_probe_that_raises_stops_the_run_and_the_profile_is_kept(build, tmp_path):
    (tmp_path / "raising.py").write_text(RAISING)
    endless = build(PROGRAMS / "endless.c", "-O2", "-g")
    result = whymiss("run", "--probe", "raising.py", "-o", "kept", "--", endless, cwd=tmp_path)
    assert result.returncode == 2
    assert re.search(
        r"The profile so far is in kept.\nTraceback.*\n  File \"raising.py\", line 5, in divide\n"
        r".*\n.*\nZeroDivisionError",
        result.stderr,
    )
    [row] = query(tmp_path / "kept", "SELECT sum(stores) AS n FROM costs WHERE object = 'beats'")
    assert row["n"] > 0


def test_a_probe_that_raises_in_a_replay(trace, tmp_path):
    (tmp_path / "raising.py").write_text(RAISING)
    with pytest.raises(probes.ProbeError) as raised:
        api.replay(trace, probes=tmp_path / "raising.py", output=tmp_path / "kept")
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert api.open(raised.value.profile).numpy("SELECT partial FROM runs")["partial"].all()


@pytest.mark.parametrize(
    ("selector", "options", "words"),
    [
        ("stores to bodys", {}, "no variable `bodys`; did you mean `bodies`?"),
        ("stores to bodies.tag.flag", {}, "did you mean `bodies.tag.flags`?"),
        ("loads in relx", {}, "did you mean `relax`?"),
        ("once bodies passes 1% misses in mvoe", {}, "did you mean `move`?"),
        ("loads at know.c:3", {}, "did you mean `known.c`?"),
        ("loads at known.c:3", {}, "the nearest that did is"),
        ("L3 misses", {}, "two-level has no L3; choose among L1, L2, LLC, TLB."),
        ("loads", {"values": True}, "whymiss record --values"),
    ],
)
def test_a_replay_refuses_what_it_cannot_select(trace, selector, options, words):
    seen = Collector(selector, **options)
    with pytest.raises(api.WhymissError, match=re.escape(words)):
        probes.replay(trace, seen.probe, machine=TWO_LEVEL)
    assert not seen


def test_a_run_points_at_an_unknown_name_and_keeps_its_profile(known, tmp_path):
    (tmp_path / "typo.py").write_text(RAISING.replace("accesses", "stores to bodys"))
    result = whymiss("run", "--probe", "typo.py", "-o", "kept", "--", known, cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr.endswith("`bodies`?\n    stores to bodys\n              ^^^^^\n")
    assert (tmp_path / "kept").exists()


@pytest.mark.parametrize(
    ("verb", "option", "rest"), [("run", "--port", ["--", "true"]), ("replay", "--interval", ["t"])]
)
def test_probes_alone_refuse_what_they_would_ignore(verb, option, rest):
    result = whymiss(verb, "--probes-only", "--probe", "absent.py", option, 8000, *rest)
    assert (result.returncode, f"leave out {option}" in result.stderr) == (2, True)


def test_the_status_of_a_program_that_failed_outweighs_an_unknown_name(tmp_path):
    (tmp_path / "typo.py").write_text(RAISING.replace("accesses", "stores to bodys"))
    result = whymiss("run", "--probes-only", "--probe", "typo.py", "--", "false", cwd=tmp_path)
    assert (result.returncode, list(tmp_path.glob("*.whymiss"))) == (1, [])
    assert "A probe got no events. The program has no variable `bodys`" in result.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x = 1", "has no probe"),
        ("import nothing_of_the_kind", "raised ModuleNotFoundError"),
        ("def f(:", "raised SyntaxError"),
        ("\0", "raised"),
        ("\x7fELF", "file.py"),
        (RAISING.replace("accesses", "acesses"), "file.py:3: Expected a kind of event"),
        (RAISING.replace('("accesses")', ""), "needs a selector"),
        (RAISING.replace('"accesses"', '"frees", values=True'), "have no values"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, words):
    (tmp_path / "file.py").write_text(text)
    with pytest.raises(api.WhymissError, match=words):
        probes.load(tmp_path / "file.py")


@pytest.mark.parametrize(
    ("column", "words"),
    [("value", "values=True"), ("l1_misses", "outcomes=True"), ("adress", "address")],
)
def test_a_column_that_is_not_there_says_why(trace, column, words):
    reading = probes.probe("stores to rare")(lambda events: getattr(events, column))
    with pytest.raises(probes.ProbeError) as raised:
        probes.replay(trace, reading)
    assert words in str(raised.value.__cause__)


@pytest.mark.parametrize("compiler", ["cc", "g++"])
def test_a_library_is_given_every_column(build, known, capfd, compiler):
    flags = "-shared", "-fPIC", "-Wall", "-Werror", f"-I{api.__path__[0]}/include"
    library = build(PROGRAMS / "library.c", *flags, compiler=compiler)
    with pytest.raises(probes.ProbeError, match="Probe last raised") as raised:
        probes.run(known, library, machine=TWO_LEVEL)
    assert "returned 7" in str(raised.value.__cause__)
    assert sorted(capfd.readouterr().out.splitlines()) == [
        "bodies[3].tag.id = -3 in move, 4 bytes at 88",
        "mesh->cells[8190] = 4095 missed 1 1 in 200 cycles; evicted mesh->cells, 32768 back, dirty",
        "relax(2, 1.5) = 3",
    ]


def test_probes_alone_see_only_what_is_measured(known):
    stores = Collector("stores")
    blocks = Collector("allocations of mesh->cells")
    probes.run(known, [stores.probe, blocks.probe], only_in="move")
    assert len(blocks) == 1
    assert set(stores.function) == {"move"}
    assert (stores.variable == "bodies").sum() == 2 * 500


def test_a_pointer_that_is_not_its_blocks_name_is_pointed_out(trace, observer):
    seen = Collectors("stores to cursor", "stores to mesh->cells", "stores to bodies.x")
    probes.replay(trace, seen.probes, observer=observer)
    [sentence] = observer.said
    assert "saw only the pointer cursor" in sentence and len(seen["stores to cursor"]) == 1


def test_a_rank_knows_its_number_and_notes_an_unknown_name(known, observer, monkeypatch):
    for name, value in {"JOB_ID": 7, "STEP_ID": 0, "STEP_NUM_TASKS": 2, "PROCID": 1}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    seen = Collectors("stores to rare", "stores to bodys")
    assert probes.run(known, seen.probes, observer=observer) == 0
    assert [events.rank for events in seen["stores to rare"].batches] == [1]
    assert "no events from a rank. The program has no variable `bodys`" in observer.said[-1]


def test_an_unknown_name_outweighs_what_it_makes_at_end_raise(known):
    seen = Collector("stores to bodys")
    seen.probe.at_end(lambda: 1 / len(seen))
    with pytest.raises(probes.SelectorError, match="did you mean `bodies`"):
        probes.run(known, seen.probe)


def test_a_live_run_and_its_snapshots_deliver_each_event_once(build, tmp_path):
    (file := tmp_path / "tally.py").write_text(TALLYING)
    with live_run(build(STEPS, *FLAGS), tmp_path / "p", "--probe", file) as live:
        live.do("f")
        live.until_swept(fixed=1)
        [scope] = json.loads(live.request("GET", f"{live.url.path}page.json")[2])["scopes"]
        assert scope["totals"]["l1_misses"] >= LINES
        assert live.finish("t") == 0
    assert sum(map(int, (tmp_path / "tally.py.log").read_text().split())) == 2 * LINES


def test_a_probe_without_events_is_pointed_out(trace, observer):
    probes.replay(trace, probes.probe("stores to bodies in relax")(len), observer=observer)
    assert observer.said == ["Nothing met the selector of probe len."]


def test_a_probe_may_import_its_neighbour_when_it_is_called(trace, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "probes_neighbour.py").write_text("answer = 42")
    text = RAISING.replace("return len(events) // 0", "import probes_neighbour")
    (tmp_path / "importing.py").write_text(text)
    probes.replay(trace, tmp_path / "importing.py")
    assert sys.modules.pop("probes_neighbour").answer == 42


def test_ctrl_c_in_a_probe_reaches_the_caller_once_the_profile_is_saved(trace, tmp_path):
    pressing = probes.probe("stores")(lambda events: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        api.replay(trace, machine=TWO_LEVEL, probes=pressing, output=tmp_path / "kept")
    assert api.open(tmp_path / "kept").partial
