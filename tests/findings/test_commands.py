import shlex
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from outcomes import rank

from whymiss.advise.findings.commands import Commands
from whymiss.advise.findings.finding import Finding, Gain
from whymiss.advise.findings.table import findings_table
from whymiss.advise.findings.uses import Place
from whymiss.profile.writer import Run

WORDS = st.lists(st.text(min_size=1), min_size=1, max_size=4)


def commands(words, trace=None, rank=None):
    return Commands(Run("m", {"runs": {"command": [words]}}, rank), trace, (), ["--machine", "m"])


@given(WORDS, st.text(min_size=1))
def test_a_shell_reads_back_the_same_words(words, change):
    made = commands(words)
    record, replay = shlex.split(made.record), shlex.split(made.replay([change]))
    assert record[:3] == ["whymiss", "record", "-o"] and record[4:] == ["--", *words]
    assert replay == ["whymiss", "replay", record[3], "--machine", "m", "--what-if", change]


def test_a_trace_is_not_recorded_again_nor_taken_for_an_option():
    made = commands(["app"], "-t")
    assert made.record is None and made.replay(["pad a"]).startswith("whymiss replay ./-t ")
    assert made.replay([]) is None


def test_a_job_is_recorded_and_replayed_whole():
    made = commands(["./app"], rank=rank(2, 4))
    assert made.record == "mpirun -n 4 whymiss record -o app.trace -- ./app"
    assert made.replay(["pad a"]).startswith("whymiss replay app.rank*.trace ")
    made = commands(["./app"], "my runs/app.rank2.trace", rank(2, 4))
    assert made.replay(["pad a"]).startswith("whymiss replay 'my runs/app'.rank*.trace ")


def test_an_earlier_trace_is_not_taken_for_the_new_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "app.trace", "app.1.trace":
        (tmp_path / name).touch()
    made = commands(["./app"])
    assert made.record == "whymiss record -o app.2.trace -- ./app"
    assert made.replay(["pad a"]).startswith("whymiss replay app.2.trace ")


def test_a_change_that_was_just_tried_is_not_proposed():
    made = Commands(Run("m", {}, None), "t", (), ["--what-if", "pad a"])
    assert made.replay(["pad a"]) is None
    assert made.replay(["pad a", "pad b"]).endswith("t --what-if 'pad a' --what-if 'pad b'")


def test_a_change_takes_the_place_of_one_that_it_would_undo():
    made = Commands(Run("m", {}, None), "t", (), ["--what-if", "cyclic a", "--what-if", "block b"])
    assert made.replay(["replicate a"]).endswith("t --what-if 'block b' --what-if 'replicate a'")


def test_many_variables_do_not_each_repeat_every_change():
    def table(count):
        variables = [SimpleNamespace(name=f"a{n}", variable_id=n) for n in range(count)]
        changes = [f"pad {each.name}" for each in variables]
        finding = Finding("conflict", variables, Place("f", "f.c", 1), "", "", None, (), changes)
        return findings_table([(finding, Gain(1, 2))], commands(["./app"]))

    few, many = table(2), table(101)
    assert few["what_if"] == [["pad a0", "pad a1"]] * 2 and all(few["replay_command"])
    assert many["what_if"] == [[f"pad a{n}"] for n in range(101)]
    assert not any(many["replay_command"] + many["record_command"])
