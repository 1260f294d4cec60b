"""False and true sharing are told apart, and charged to the right variables."""

import pytest
from driver import query, totals
from parallel.sources import FLAGS, OPENMP, PROGRAMS, RUST, line_of

SOURCE = PROGRAMS / "sharing.c"
STEPS = 100_000
# Threads that fight for a line pass it back and forth at least once in a hundred steps.
OFTEN = STEPS // 100


@pytest.fixture(scope="module")
def profile(build, profiled):
    return profiled([build(SOURCE, *FLAGS)])[0]


@pytest.fixture(scope="module")
def misses(profile):
    return totals(profile, "false_sharing_misses", "true_sharing_misses")


def lines(profile, name, kind="actual"):
    sql = "SELECT fields, writers, readers, alignment FROM contended_lines"
    return query(profile, f"{sql} WHERE list_contains(objects, '{name}') AND kind = '{kind}'")


def test_write_write(profile, misses):
    false, true = misses["both_write"]
    assert false > OFTEN
    assert true == 0
    rows = query(
        profile,
        """SELECT DISTINCT thread, field, line FROM sharing
           WHERE object = 'both_write' AND kind = 'actual' AND stores > 0 ORDER BY thread""",
    )
    assert [tuple(row.values()) for row in rows] == [
        (1, "left", line_of(SOURCE, "the left writer")),
        (2, "right", line_of(SOURCE, "the right writer")),
    ]


def test_write_read(profile, misses):
    false, true = misses["one_reads"]
    assert false > OFTEN
    assert true == 0
    (line,) = lines(profile, "one_reads")
    assert line["writers"] == [1]
    assert 2 in line["readers"]
    assert line["alignment"] >= 128


def test_true_sharing_only(misses):
    false, true = misses["truly"]
    assert false == 0
    assert true > OFTEN


def test_uninvolved_neighbours(profile, misses):
    for name in "neighbour", "only_read":
        assert misses[name] == (0, 0)
        assert not lines(profile, name)
    (line,) = lines(profile, "both_write")
    assert line["fields"] == ["left", "right"]


def test_severity(misses):
    severe, moderate, mild = (misses[name][0] for name in ("severe", "moderate", "mild"))
    assert severe > moderate > mild > 0
    assert moderate <= 2 * STEPS // 200
    assert mild <= 2 * STEPS // 2000


def test_barriers_make_sharing_harmless(profile, misses):
    assert misses["in_turns"] == (0, 0)
    assert not lines(profile, "in_turns")


@pytest.mark.parametrize(
    ("name", "kind"), [("adjacent", "128-byte lines"), ("block", "other alignment")]
)
def test_sharing_that_is_one_change_away(profile, misses, name, kind):
    assert misses[name] == (0, 0)
    assert lines(profile, name, kind)


@pytest.mark.parametrize("stride", [8, 128])
@pytest.mark.parametrize("language", ["cpp", "rs", "f90"])
def test_languages(build, profiled, language, stride):
    flags = {
        "cpp": [*FLAGS, f"-DSTRIDE={stride}"],
        "rs": [*RUST, *["--cfg=padded"] * (stride == 128)],
        "f90": [*OPENMP, "-cpp", f"-DSTRIDE={stride}"],
    }
    profile, _ = profiled([build(PROGRAMS / f"tallies.{language}", *flags[language])])
    (row,) = query(
        profile,
        """SELECT sum(stores)::BIGINT AS stores, sum(false_sharing_misses)::BIGINT AS false_misses,
               sum(true_sharing_misses)::BIGINT AS true_misses
           FROM costs WHERE lower(object) = 'tallies'""",
    )
    assert row["stores"] == 4 * 200_000
    assert row["true_misses"] == 0
    assert row["false_misses"] == 0 if stride == 128 else row["false_misses"] > 4 * 200_000 // 100


def test_a_writer_that_never_misses_is_still_interleaved_with_its_reader(build, profiled):
    profile, _ = profiled([build(PROGRAMS / "neighbour.c", *FLAGS, "-fopenmp")])
    assert totals(profile, "false_sharing_misses")["shared"][0] > 500_000 // 100
