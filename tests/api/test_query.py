"""Derived metrics, formats, and profiles that someone else made."""

import csv
import io
import os
import re
import shutil

import duckdb
import pytest
from driver import execute
from driver import in_process as command
from hypothesis import given
from hypothesis import strategies as st
from outcomes import CELLS, GRID, OBJECTS, SOLVE_20, outcome, row, save, solver, team
from toolchain import need

import whymiss
from whymiss.profile.meanings import list_columns, list_views
from whymiss.profile.reader import open_profile
from whymiss.report.answer import print_answer
from whymiss.report.bars import bars
from whymiss.report.page import page_data
from whymiss.report.page.sources import Sources
from whymiss.symbols.source_files import digest


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return save(tmp_path_factory.mktemp("query") / "p", solver(), team())


@pytest.fixture
def copy(path, tmp_path):
    return shutil.copytree(path, tmp_path / "copy")


def test_derived_metrics_follow_from_the_counts(path):
    alone, threaded = whymiss.open(path).query("FROM BY_OBJECT WHERE object = 'grid' ORDER BY 1")
    assert {key: alone[key] for key in alone if key.endswith(("share", "rate", "access"))} == {
        "share": pytest.approx(0.6),
        "l1_miss_rate": 300 / 2000,
        "llc_miss_rate": 50 / 2000,
        "tlb_miss_rate": 10 / 2000,
        "sharing_miss_rate": 0,
        "conflict_share": 0,
        "remote_share": None,
        "ns_per_access": pytest.approx(6000 / 2.5 / 2000),
        "bytes_per_access": 8,
        "dram_bytes_per_access": 0,
    }
    assert threaded["share"] == pytest.approx(0.4)
    assert (threaded["remote_share"], threaded["dram_bytes_per_access"]) == (0.5, 64 * 400 / 2000)


def test_macros_serve_any_grouping(path):
    sql = "SELECT thread, Share(loads) s, rate(stores, loads) r FROM costs WHERE run = 0 "
    assert whymiss.open(path).query(sql + "GROUP BY thread ORDER BY 1") == [
        {"thread": 0, "s": 1900 / 2100, "r": 200 / 1900},
        {"thread": 1, "s": 200 / 2100, "r": 0},
    ]


def test_every_view_and_column_has_a_meaning(path):
    with open_profile(path) as profile:
        views = dict(list_views(profile)[1])
        lacking = [view for view, meaning in views.items() if not meaning]
        for view in views:
            lacking += [f"{view}.{c}" for c, _, told in list_columns(profile, view)[1] if not told]
        assert lacking == [], "add them to profile/meanings.toml"
        assert list_columns(profile, " Notes ")[1][-1] == ("note", "VARCHAR", "a sentence")
        with pytest.raises(whymiss.WhymissError, match="try costs"):
            list_columns(profile, "cost")


def test_bars_are_to_scale_from_a_common_zero():
    assert bars([8, 1, None, float("nan")], 4, True) == ["████", "▌", "", ""]
    assert bars([3, -1], 8, False) == ["  ######", "##"]


@given(st.lists(st.none() | st.floats()), st.booleans())
def test_bars_fit_their_room(values, has_unicode):
    assert all(len(bar) <= 21 for bar in bars(values, 20, has_unicode))


def test_bars_need_a_number(path):
    with pytest.raises(whymiss.WhymissError, match="'object' is not a number"):
        print_answer(path, "SELECT object FROM costs", "bars")


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_of_a_csv_starts_a_formula(path, capfd, delimiter):
    texts = ["=1", " +1", "@a", "\t-1", "a;=1", 'a;"=1', "a\r=1", "a\n=1", "a\t=1", "\uff1d1"]
    literals = ", ".join(f"'{text}'" for text in texts)
    print_answer(path, f"""SELECT 'x' AS "=title", unnest([{literals}]) AS text""", "csv")
    text = capfd.readouterr().out
    cells = [c for line in csv.reader(io.StringIO(text, ""), delimiter=delimiter) for c in line]
    assert not [cell for cell in cells if cell.strip().startswith((*"=+-@\uff1d",))]
    assert [b.replace("'", "") for _, b in csv.reader(io.StringIO(text, ""))][1:] == texts


@pytest.mark.parametrize(
    "entry", ["profile.json", "run-1", "run-0/tables.json", "run-0/costs.parquet"]
)
def test_a_link_out_of_a_profile_is_refused(copy, tmp_path, entry):
    (copy / entry).symlink_to((copy / entry).rename(tmp_path / "outside"))
    with pytest.raises(whymiss.WhymissError, match=f"{entry} is a link"):
        whymiss.open(copy)


def test_a_link_to_a_profile_is_followed_but_a_pipe_in_it_is_not_read(copy, tmp_path):
    (tmp_path / "link").symlink_to(copy)
    assert whymiss.open(tmp_path / "link").machines == ["two-level", "two-socket"]
    os.mkfifo(copy / "run-0/more.parquet")
    with pytest.raises(whymiss.WhymissError, match="special file"):
        whymiss.open(copy)


def test_names_in_a_profile_never_become_sql(copy, tmp_path):
    odd = "x'\") ; SELECT error('ran') --"
    costs = copy / "run-0/costs.parquet"
    column = odd.replace('"', '""')
    duckdb.sql(
        f'SELECT * REPLACE ($1 AS object, $1 AS function, $1 AS file), 1 AS "{column}_dram" '
        f"FROM '{costs}'",
        params=[odd],
    ).write_parquet(str(tmp_path / "changed"))
    (tmp_path / "changed").replace(costs)
    shutil.copy(costs, copy / f"run-0/{odd}.parquet")
    profile = whymiss.open(copy)
    assert profile.query("SELECT object FROM by_object LIMIT 1") == [{"object": odd}]
    assert odd not in [each["name"] for each in profile.query("SHOW TABLES")]
    assert page_data(copy)["scopes"][0]["totals"]["accesses"] == 2300


def test_text_in_a_column_of_numbers_is_refused(copy):
    duckdb.sql("SELECT '1 OR true' AS line").write_parquet(str(copy / "run-0/costs.parquet"))
    with pytest.raises(whymiss.WhymissError, match="1 OR true"):
        whymiss.open(copy).query("SELECT line FROM costs")


def test_no_extension_comes_unasked(path):
    sql = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    assert whymiss.open(path).query(sql) == [{"value": "false"}] * 2


def test_a_file_that_is_not_source_code_is_not_read_to_check_a_guess(tmp_path):
    (pin := tmp_path / "pin").write_text("1234")
    (link := tmp_path / "pin.c").symlink_to(pin)
    for file in pin, link:
        assert Sources().find(str(file), digest(b"1234")) == Sources().find("/gone", "0")
        assert Sources([tmp_path]).find(str(file), digest(b"1234")).text == "1234"


def annotated(path, tmp_path, *options):
    """The rows of callgrind_annotate's tables, by their last column."""
    need("callgrind_annotate")
    result = command("export", path, "-o", tmp_path / "out", "--force", *options)
    assert result.returncode == 0, result.stderr
    result = execute(["callgrind_annotate", "--show-percs=no", "--threshold=100", tmp_path / "out"])
    assert (result.returncode, result.stderr) == (0, "")
    return {
        name: [int(cell.replace(",", "").replace(".", "0")) for cell in cells.split()]
        for cells, name in re.findall(r"^((?: *[\d,.]+ ){10}) *(\S.*)$", result.stdout, re.M)
    }


def test_callgrind_totals_are_those_of_query(path, tmp_path):
    columns = "round(memtime*1e12) loads stores l1_misses llc_misses tlb_misses "
    columns += "false_sharing_misses true_sharing_misses local_dram remote_dram"
    sums = ", ".join(f"sum({column})" for column in columns.split())
    for where, options in ("run = 0", []), ("run = 1 AND thread = 1", ["--thread", 1]):
        [totals] = whymiss.open(path).query(f"SELECT {sums} FROM costs WHERE {where}")
        rows = annotated(path, tmp_path, *options, *["--machine", "Two-Socket"] * bool(options))
        assert rows.pop("PROGRAM TOTALS") == list(totals.values())
        assert list(map(sum, zip(*rows.values(), strict=True))) == list(totals.values())


def test_a_name_cannot_add_lines_to_a_callgrind_file(tmp_path):
    objects = [OBJECTS[0]._replace(name="a\n0x1 1 999\nfn=(1) b"), OBJECTS[1]._replace(name="(1)")]
    rows = [row(SOLVE_20, GRID, 5), row(SOLVE_20, CELLS, 10)]
    path = save(tmp_path / "p", outcome(rows, objects=objects, command=["x\nevents: y"]))
    assert {n: costs[0] for n, costs in annotated(path, tmp_path, "--variables").items()} == {
        "PROGRAM TOTALS": 6000,
        r"/src/app.c:solve [a\n0x1 1 999\nfn=(1) b] [/build/app]": 2000,
        "/src/app.c:solve [(1)] [/build/app]": 4000,
    }


@pytest.mark.parametrize(
    ("options", "message"), [(["--thread", 9], "no such costs"), (["--format", "din"], "of traces")]
)
def test_a_refused_export_writes_nothing(path, tmp_path, options, message):
    result = command("export", path, "-o", tmp_path / "out", *options)
    assert result.returncode == 2 and message in result.stderr and not os.listdir(tmp_path)
