"""`apply` on two nodes, by the kernel's own account."""

import shutil

from apply.plans import FLAGS, PAGES, PROGRAMS, STATUS, plan_of, shown

PLAN = plan_of(
    first="node = 1",
    second='interleave = "all"',
    zeroed="block = [1, 0]",
    grown="block = [0, 1, 1, 0]",
    mapped="node = 1\ncolours = [1]",
    filled='block = "all"',
    constant="node = 1",
)
PLAN += '[threads]\nnodes = [0, 1, 1, 0]\n[colours]\nmasks = ["12", "13"]\n'


def scenario(directory, build):
    shutil.copy(build(PROGRAMS / "placed.c", *FLAGS), directory)
    (directory / "plan.toml").write_text(PLAN)
    return f"""
        taskset 1 ./placed > control || test $? = {STATUS}
        whymiss apply plan.toml -- ./placed > planned || test $? = {STATUS}
    """


def in_parts(*nodes):
    return [node for node in nodes for _ in range(PAGES // len(nodes))]


def test_without_a_plan_pages_are_where_they_were_first_touched(guest):
    control = shown((guest / "control").read_text())
    for name in "first", "second", "zeroed", "grown", "mapped", "filled":
        assert control[name].nodes == in_parts(0)


def test_pages_are_placed_as_planned(guest):
    variables = shown((guest / "planned").read_text())
    expected = {
        **dict.fromkeys(["first", "mapped", "constant"], in_parts(1)),
        "zeroed": in_parts(1, 0),
        "grown": in_parts(0, 1, 1, 0),
        "filled": in_parts(0, 1),
        "blank": in_parts(0),  # which has no rule
    }
    assert {name: variables[name].nodes for name in expected} == expected
    assert variables["second"].nodes in ([0, 1] * (PAGES // 2), [1, 0] * (PAGES // 2))
    assert {frame % 4 for frame in variables["mapped"].frames} == {1}
    assert "not" not in (guest / "stderr").read_text()


def test_threads_are_on_their_nodes(guest):
    threads = shown((guest / "planned").read_text())["threads"]
    assert (threads.flags, threads.address) == (["0", "2", "3", "1"], 4)
