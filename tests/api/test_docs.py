"""The pages on the API, queries and diff, followed from the top."""

import json
import re

import pytest
from documented import examples, run_examples
from shortened import shortened
from toolchain import need

N = 750  # of the shortened columns.c, which reads each element of `grid` once


@pytest.fixture(scope="module")
def columns(build, tmp_path_factory):
    source = shortened("columns.c", tmp_path_factory.mktemp("source"))
    source.write_text(source.read_text().replace("N = 1800", f"N = {N}"))
    return lambda *flags: build(source, "-O2", "-g", "-fno-tree-vectorize", *flags)


def test_api(columns, tmp_path):
    (tmp_path / "columns").symlink_to(columns())
    outputs = run_examples("api.md", tmp_path)
    assert re.search(r"^grid: \d\d% of memory time", outputs.of("LIMIT 2"), re.MULTILINE)
    assert "['zen4', 'skylake-sp'] 0 False" in outputs.of("whymiss.record")
    assert outputs.of("profile.numpy") == f"loads of grid: {N * N}\n"
    assert re.search(r"skylake-sp +zen4\n.*\ngrid .*\nsums ", outputs.of("pivot"))
    assert outputs.of("import_samples").splitlines()[-2:] == [
        "[{'sampler': 'timer'}]",
        "[{'object': 'grid', 'mean': 300.0}, {'object': 'sums', 'mean': 7.0}]",
    ]
    assert outputs.of("refused").startswith("refused: columns.whymiss exists")
    assert outputs.of("Observer").endswith("ended with 0\n")


def test_queries(columns, tmp_path):
    need("callgrind_annotate")
    (tmp_path / "columns").symlink_to(columns())
    outputs = run_examples("queries.md", tmp_path, "columns.whymiss")
    for recipe in (each for each in examples("queries.md") if each.language == "sql"):
        assert outputs[recipe].splitlines()[1:], recipe.code
    assert re.search(rf"grid .*columns.c +19 +{8 * N} ", outputs.of("abs(stride)"))
    assert re.search(r"add_columns +19 ", outputs.of("bytes_per_access <= 8"))
    assert re.search(rf"grid +\d+ +{8 * N * N}\n", outputs.of("peak_bytes"))
    assert re.search(r"add_columns +19 +\S+ +[█#]{40}", outputs.of("--format bars"))
    assert re.search(rf"{N * N:,} .*add_columns \[grid\]", outputs.of("callgrind_annotate"))
    assert "the mean width of an access" in outputs.of("--schema")


def test_diff(columns, tmp_path):
    (tmp_path / "before").symlink_to(columns("-DFIXED"))
    (tmp_path / "after").symlink_to(columns())
    outputs = run_examples("diff.md", tmp_path)
    assert re.search(r"\nvariable .*\ngrid .*\+", outputs.of("./before"))
    assert re.search(r"grew most in grid.*\nstatus 3", outputs.of("status=0"))
    assert "| `grid` |" in (tmp_path / "diff.md").read_text()
    assert json.loads((tmp_path / "diff.json").read_text())["failed"] is None
    assert re.fullmatch(r"grid adds \d+% on zen4\n", outputs.of("regressions"))
