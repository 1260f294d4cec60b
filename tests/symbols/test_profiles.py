"""Names as they reach a profile."""

import re

import pytest
from driver import query, run
from elftools.elf.elffile import ELFFile

from whymiss.report.summary import print_report


@pytest.fixture
def costs(build, tmp_path):
    def profile(source, *flags, arguments=()):
        finished = run(tmp_path / "profile", [build(source, *flags), *arguments])
        assert finished.returncode == 0, finished.stderr
        return query(tmp_path / "profile", "SELECT * FROM costs")

    return profile


def test_each_kind_of_storage(costs, programs, tmp_path):
    rows = costs(
        programs / "storage.c", "-O2", "-g", "-pthread", arguments=[tmp_path / "mapped.bin"]
    )
    stores = {}
    for row in rows:
        if row["function"] == "touch":
            stores[row["object"]] = stores.get(row["object"], 0) + row["stores"]
    expected = {
        "global": 101,
        "inner": 102,
        "private": 2 * 103,
        "local": 2 * 104,
        "temporary": 2 * 106,
        "job.data": 107,
        "anonymous": 108,
        "mapped.bin": 109,
    }
    assert {name: stores.get(name, 0) / 100 for name in expected} == expected
    # The first accesses to a realigned frame, before its layout is read, stay with the frame.
    assert 0.9 < stores["aligned"] / (2 * 105 * 100) <= 1


def test_library_code_is_charged_to_the_users_line(costs, programs):
    source = programs / "layout.cpp"
    line = next(n for n, text in enumerate(source.read_text().splitlines(), 1) if "user's" in text)
    rows = [row for row in costs(source, "-O2", "-g") if row["function"] == "first_id"]
    places = {(row["object"], row["field"], row["file"], row["line"]) for row in rows}
    assert ("scene::bodies", "ids", str(source), line) in places
    assert ("scene::bodies[].ids", None, str(source), line) in places


def test_one_variable_is_one_row_and_namesakes_are_several(costs, programs, tmp_path, capsys):
    source = programs / "namesakes.c"
    costs(source, "-O2", "-g")
    print_report(tmp_path / "profile", "object", None)
    rows = re.findall(r"^ *((?:grid|buffer).*?) +(\d+) KiB", capsys.readouterr().out, re.MULTILINE)
    lines = enumerate(source.read_text().splitlines(), 1)
    first, second = (number for number, text in lines if re.search("first|second", text))
    assert sorted(rows) == [
        ("buffer (load)", "256"),
        (f"buffer (namesakes.c:{first})", "256"),
        (f"buffer (namesakes.c:{second})", "512"),
        ("grid (heap)", "96"),  # the pointer itself is grid (static)
    ]


@pytest.mark.parametrize("flag", ["-g", "-s"])
def test_the_plt_goes_by_its_own_name(build, costs, programs, flag):
    program = build(programs / "namesakes.c", "-O2", flag)
    with open(program, "rb") as file:
        plt = ELFFile(file).get_section_by_name(".plt")
        stubs = range(plt["sh_addr"], plt["sh_addr"] + plt["sh_size"])
    names = {
        (row["function"], row["outer_function"])
        for row in costs(programs / "namesakes.c", "-O2", flag)
        if row["module"] == str(program) and row["address"] in stubs
    }
    assert names == {(f"PLT of {program.name}",) * 2}
