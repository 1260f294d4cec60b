"""`sample --system`, which no test may do to the computer that it runs on."""

import shutil
from pathlib import Path

from driver import query

TOUCHER = Path(__file__).parent / "programs/toucher.c"


def scenario(directory, build):
    shutil.copy(build(TOUCHER, "-O2", "-g"), directory)
    return """
        mkfifo /tmp/go /tmp/said
        taskset -c 0 ./toucher < /tmp/go & early=$!
        exec 3> /tmp/go
        whymiss sample --system --frequency 200 -o profile 2> /tmp/said & sampler=$!
        exec 4< /tmp/said
        read -r said <&4; echo "$said" >&2
        taskset -c 3 ./toucher < /dev/null & late=$!
        echo >&3
        wait $early $late
        kill -TERM $sampler
        cat <&4 >&2
        wait $sampler
        echo $early $late
    """


def test_processes_from_before_and_after_are_sampled_where_they_run(guest):
    early, late = map(int, (guest / "stdout").read_text().split())
    sql = f"SELECT process, list(DISTINCT cpu) AS cpus FROM samples WHERE process IN {early, late}"
    rows = query(guest / "profile", f"{sql} AND function = 'main' GROUP BY ALL ORDER BY ALL")
    assert rows == [{"process": early, "cpus": [0]}, {"process": late, "cpus": [3]}]


def test_the_kernel_tells_each_pages_home(guest):
    early, late = map(int, (guest / "stdout").read_text().split())
    sql = "SELECT process, home, sum(size)::BIGINT // 4096 AS pages FROM pages"
    rows = query(guest / "profile", f"{sql} WHERE object = 'pages' GROUP BY ALL ORDER BY ALL")
    assert [tuple(row.values()) for row in rows] == [(early, 0, 500), (late, 1, 500)]
