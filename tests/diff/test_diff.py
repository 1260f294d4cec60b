"""Matching, doubts and formats, on profiles whose counts are chosen."""

import itertools
import json

import duckdb
import pytest
from driver import in_process as command
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from outcomes import APP, MACHINE, OBJECTS, SERVER, SOLVE_20, outcome, row, save

import whymiss
from whymiss.pipeline.outcome import ProcessInfo
from whymiss.report.diff import formats
from whymiss.report.diff.matching import Part, match
from whymiss.symbols.descriptions import Basis, Description, Location


@pytest.fixture
def make(tmp_path):
    """make(cycles of each object, ...) saves a profile."""
    numbers = itertools.count()

    def saved(*cycles, machines=(MACHINE,), **facts):
        rows = [row(SOLVE_20, n, each) for n, each in enumerate(cycles, 1) if each]
        runs = [outcome(rows, machine=machine, **facts) for machine in machines]
        return save(tmp_path / str(next(numbers)), *runs)

    return saved


def parts(*places, stem="heap at a.c", traits=("heap", "f")):
    return [Part({}, stem, traits, position, size) for position, size in places]


def positions(before, after):
    return {tuple(part and part.position for part in pair) for pair in match(before, after)}


@pytest.mark.parametrize(
    ("after", "pairs"),
    [
        ([(2, 10), (3, 20)], {(1, 2), (2, 3)}),
        ([(5, 20), (6, 40)], {(1, 5), (2, 6)}),
        ([(5, 20), (6, 10)], {(1, 6), (2, 5)}),
        ([(1, 10), (2, 99), (3, 20)], {(1, 1), (None, 2), (2, 3)}),
        ([(1, 20)], {(1, None), (2, 1)}),
    ],
    ids=["shifted", "doubled", "swapped", "inserted", "removed"],
)
def test_unnamed_sites_are_matched_by_order_and_size(after, pairs):
    assert positions(parts((1, 10), (2, 20)), parts(*after)) == pairs


def test_namesakes_keep_to_their_functions_but_one_may_move():
    f, g, h = (("heap", name) for name in "fgh")
    before = parts((1, 8), traits=f) + parts((2, 8), traits=g)
    assert positions(before, parts((3, 8), traits=g) + parts((4, 8), traits=h)) == {(2, 3), (1, 4)}


def test_code_without_symbols_that_did_not_move_keeps_its_addresses():
    before, after = (parts(*((n, 1) for n in range(k, k + 9)), stem="xz+0x") for k in (1, 2))
    assert positions(before, after) == {(1, None), (None, 10), *((n, n) for n in range(2, 10))}


SMALL = st.integers(0, 3)
PARTS = st.lists(
    st.builds(Part, st.just({}), st.sampled_from(["a", "a+0x"]), st.tuples(SMALL), SMALL, SMALL)
)


@given(PARTS, PARTS)
def test_each_part_is_in_one_pair_with_a_namesake(before, after):
    pairs = match(before, after)
    for side, given_parts in enumerate((before, after)):
        assert sorted(id(p[side]) for p in pairs if p[side]) == sorted(map(id, given_parts))
    assert all(old.stem == new.stem for old, new in pairs if old and new)


def test_names_match_without_places_or_the_name_of_the_program(make):
    def build(program, *names):
        objects = [
            Description(name, Basis.CALL_SITE, Location("f", None, None, APP)) for name in names
        ]
        return make(1, 2, 3, objects=objects, processes=[ProcessInfo(0, 1, None, program)])

    old = "data of old", "heap at old+0x1c", "stack of f<(lambda at a.cpp:3:9)>"
    new = "data of new", "heap at new+0x2f", "stack of f<(lambda at a.cpp:14:5)>"
    changes = whymiss.diff(build("/a/old", *old), build("/b/new", *new)).machines[0].variables
    assert [(each.name_before, each.name) for each in changes] == list(zip(old, new, strict=True))


def test_json_has_each_share_of_the_growth(make):
    result = command(
        "diff", make(600, 400), make(900, 0, 150), "--fail-over", " 4.9 %", "--format", "json"
    )
    document = json.loads(result.stdout)
    [machine] = document["machines"]
    assert (result.returncode, document["failed"], document["fail_over"]) == (3, True, 4.9)
    assert machine["total"]["percent"] == pytest.approx(5)
    assert [
        (each["name"], round(each["percent"]), bool(each["before"]), bool(each["after"]))
        for each in machine["variables"]
    ] == [("cells", -40, True, False), ("grid", 30, True, True), (OBJECTS[2].name, 15, False, True)]
    assert "grew by 5.00% on two-level, more than 4.9%. It grew most in grid, data" in result.stderr


def test_growth_of_just_the_limit_passes(make):
    result = command("diff", make(700, 300), make(720, 300), "--fail-over", 2)
    assert result.returncode == 0 and "Passed" in result.stdout and "cells" not in result.stdout


@pytest.mark.parametrize("limit", ["nan", "2,5", ""])
def test_a_limit_that_is_no_percentage_is_refused(limit):
    result = command("diff", "a", "b", "--fail-over", limit)
    assert result.returncode == 2 and "percentage" in result.stderr


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"machines": [SERVER]}, "machines differ"),
        ({"machines": [replace(MACHINE, ghz=5.0)]}, r"ghz 2.5 and 5.0"),
        ({"partial": True}, "after is partial"),
        ({"notes": ["Measured only in f; all figures are of that part."]}, "the same part"),
        ({"exit_status": 1}, "0 before and 1 after"),
    ],
)
def test_what_could_hide_a_regression_is_told_and_stops_the_gate(make, capfd, facts, words):
    diff = whymiss.diff(make(100), make(50, **facts))
    formats.print_diff(diff, None, 10)
    assert words in capfd.readouterr().out
    with pytest.raises(whymiss.WhymissError, match=words):
        diff.regressions(2)


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"command": ["./app", "big.dat"]}, "in.dat before, big.dat after"),
        ({"source": "replay"}, "one of a replay"),
        ({"notes": ["Some was missed."]}, "After: Some was missed."),
        ({"machines": [SERVER, MACHINE]}, "only one profile has it: two-socket"),
    ],
)
def test_lesser_doubts_only_warn(make, facts, words):
    diff = whymiss.diff(make(100), make(100, **facts))
    assert diff.regressions(0) == [] and words in " ".join(diff.warnings)


def test_what_cannot_be_compared_is_refused(make):
    others = [replace(SERVER, name=name) for name in "ab"]
    for after, words in (
        (make(100, source="lackey"), "different sources"),
        (make(), "no memory time"),
        (make(100, machines=others), "no machine in common"),
    ):
        with pytest.raises(whymiss.WhymissError, match=words):
            whymiss.diff(make(100), after)


def test_samples_are_said_to_vary_and_compare_only_with_their_like(make):
    def sampled(sampler):
        run = (path := make(100)) / "run-0"
        duckdb.sql("SELECT 'e' AS event").write_parquet(str(run / "sample_events.parquet"))
        runs = duckdb.sql(f"SELECT *, '{sampler}' AS sampler FROM '{run}/runs.parquet'")
        runs.write_parquet(str(run / "new"))
        (run / "new").replace(run / "runs.parquet")
        return path

    timer = sampled("timer")
    assert "may be chance" in whymiss.diff(timer, timer).warnings[0]
    for other in sampled("hardware"), make(100):
        with pytest.raises(whymiss.WhymissError, match=r"different sources \(timer samples and"):
            whymiss.diff(timer, other)


def test_the_damaged_one_of_two_profiles_is_named(make):
    before, after = make(1), make(1)
    (before / "run-0/costs.parquet").write_text("cut short")
    with pytest.raises(whymiss.WhymissError, match=f"^{before} is damaged"):
        whymiss.diff(before, after)


def test_each_common_machine_is_gated_unless_one_is_chosen(make):
    before, after = make(100, machines=[MACHINE, SERVER]), make(200, machines=[SERVER, MACHINE])
    assert len(whymiss.diff(before, after).regressions(2)) == 2
    [only] = whymiss.diff(before, after, machine="Two-Level").regressions(2)
    assert only.machine == "two-level"


@pytest.mark.parametrize("name", ["a|b", "`*a*``", "<b>[x](y)", r"a\|b"])
def test_markdown_shows_a_name_as_it_is(make, name):
    objects = [OBJECTS[0]._replace(name=name)]
    text = formats.markdown(whymiss.diff(make(1, objects=objects), make(2, objects=objects)), 2)
    tokens = MarkdownIt().enable("table").parse(text)
    spans = [span for token in tokens for span in token.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline", "strong_open", "strong_close"}
    assert name in [span.content for span in spans]
    assert any(span.content.endswith(f"most in {name}.") for span in spans)
