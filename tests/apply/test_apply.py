import os
import re
import shlex
import signal
from pathlib import Path

import pytest
from apply.plans import FLAGS, PAGES, PROGRAMS, STATUS, plan_of, shown
from driver import TWO_LEVEL, TWO_SOCKET, WHYMISS, execute, query, run, started, whymiss
from toolchain import EXAMPLES, need

from whymiss.machine import load_machine
from whymiss.placement.plan.reading import read_plan
from whymiss.placement.plan.running import run_with_plan
from whymiss.report.plan.suggesting import best_parts

HUGE = "huge_pages = true"
PLACED = PROGRAMS / "placed.c"
SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")

pytestmark = pytest.mark.skipif(
    not SETTING.exists() or "[never]" in SETTING.read_text(), reason="no huge pages"
)


@pytest.fixture
def apply(tmp_path):
    def run_under(plan, *command, prefix=(), **options):
        (path := tmp_path / "plan.toml").write_text(plan)
        return execute([*prefix, *WHYMISS, "apply", path, "--", *command], **options)

    return run_under


@pytest.fixture
def placed(apply, build):
    def run_under(plan, *flags, wrapper=(), **options):
        result = apply(plan, *wrapper, build(PLACED, *FLAGS, *flags), **options)
        assert result.returncode == STATUS, result.stderr
        return shown(result.stdout), result.stderr

    return run_under


def advised(variables):
    return {name for name, each in variables.items() if "hg" in each.flags}


def line_of(remark):
    return next(n for n, line in enumerate(PLACED.read_text().split("\n"), 1) if remark in line)


def test_variables_of_each_kind_are_found_by_name_and_no_others(placed):
    names = {"second", "zeroed", "grown", "mapped", "blank", "filled", "constant"}
    plan = plan_of(**dict.fromkeys(names, HUGE), node="align = 256", wide="align = 4096")
    variables, said = placed(plan)
    assert advised(variables) == names
    assert "wr" in variables["filled"].flags and "wr" not in variables["constant"].flags
    assert variables["node"].address % 256 == 0
    assert (
        f"second: in huge pages; 1 MiB in 1 block (second at placed.c:{line_of('both')})." in said
    )
    assert "zeroed: in huge pages; 3 MiB in 3 blocks" in said
    assert "not" not in said


def test_a_line_finds_all_that_it_allocates_even_through_a_script(placed):
    plan = f'[[variable]]\nat = "programs/placed.c:{line_of("both")}"\n{HUGE}\nalign = "4 MiB"'
    variables, _ = placed(plan, wrapper=["sh", "-c", '"$0"; exit $?'])
    assert advised(variables) == {"first", "second"}
    assert variables["first"].address % (4 << 20) == variables["second"].address % (4 << 20) == 0


def test_what_was_not_done_is_reported_and_the_rest_is_done(placed):
    plan = plan_of(frist=HUGE, node=HUGE, second=f"node = 1000\n{HUGE}", blank="align = 64")
    plan += plan_of(second="align = 64") + "[threads]\nbind = [8000]"
    variables, said = placed(plan)
    assert advised(variables) == {"second"}
    assert re.search(r"frist: matched nothing.*did you mean 'first'", said)
    assert re.search(r"node: matched nothing.*min_size", said)
    assert "second: not on node 1000: node 1000 cannot be used here" in said
    assert "second: matched nothing. Variable 3 of the plan comes first" in said
    assert "blank: not aligned to 64 B: a static variable cannot move" in said
    assert "threads: not bound: CPU 8000 cannot be used here" in said


def test_a_static_program_runs_and_is_said_to_be_out_of_reach(placed):
    variables, said = placed(plan_of(first=HUGE), "-static")
    assert not advised(variables) and "Nothing was applied" in said and "statically" in said


@pytest.mark.parametrize("wrapper", [[], ["env"]])
def test_a_program_on_musl_runs_unchanged(apply, tmp_path, wrapper):
    need("musl-gcc")
    program = tmp_path / "placed"
    assert not execute(["musl-gcc", *FLAGS, PLACED, "-o", program]).returncode
    result = apply(plan_of(first=HUGE), *wrapper, program)
    assert result.returncode == STATUS, result.stderr
    assert not advised(shown(result.stdout))
    assert ("matched nothing" if wrapper else "musl") in result.stderr


def test_threads_are_bound_in_order_but_still_count_all_cpus(placed):
    cpus = sorted(os.sched_getaffinity(0))
    order = [cpus[-1], cpus[0], cpus[0]]
    variables, _ = placed(f"[threads]\nbind = {order}", wrapper=["env"])
    assert list(map(int, variables["threads"].flags)) == [*order, order[0]]
    assert variables["threads"].address == len(cpus)


def test_the_programs_own_bindings_have_the_last_word(apply, build):
    own, *_, planned = sorted(os.sched_getaffinity(0)) * 2
    program = build(PROGRAMS / "bound.c", *FLAGS, "-fopenmp")
    places = "env", "OMP_PROC_BIND=true", f"OMP_PLACES={{{own}}}"
    result = apply(f"[threads]\nbind = {[planned] * 3 + [own]}", program, own, prefix=places)
    assert result.returncode == 0, result.stderr
    assert "20 bound, and 2 left where the program bound them" in result.stderr


@pytest.mark.parametrize("script", ['exec "$0"', '("$0"; exit $?); exit $?'])
def test_a_taskset_inside_the_command_has_the_last_word(placed, script):
    """Even for the CPU on which the plan has just seated taskset itself."""
    own, *_, other = sorted(os.sched_getaffinity(0)) * 2
    wrapper = "taskset", "-c", own, "sh", "-c", script
    variables, said = placed(f"[threads]\nbind = {[own, other]}", wrapper=wrapper)
    assert set(variables["threads"].flags) == {str(own)} and variables["threads"].address == 1
    assert "taskset" in said or own == other


COLOURED = plan_of(first='colours = "1,2"', filled="colours = [5]")
COLOURED += '[colours]\nmasks = ["12", "13^16", "14"]'


def test_colours_are_those_of_the_frames(placed):
    variables, said = placed(COLOURED)
    if not any(variables["first"].frames):
        pytest.skip("frame numbers are hidden")
    for name, wanted in ("first", {1, 2}), ("filled", {5}):
        frames = variables[name].frames
        assert {frame & 5 | (frame ^ frame >> 3) & 2 for frame in frames} <= wanted, said
        assert len(set(frames)) == PAGES


def test_banks_are_counted_from_the_maps_offset(placed, tmp_path):
    machine = (PROGRAMS.parents[1] / "dram" / "one-channel.toml").read_text()
    (tmp_path / "m.toml").write_text(f'{machine}offset = "24 KiB"')
    plan = plan_of(first="colours = [0, 15]") + '[colours]\nby = "banks"\nmachine = "m.toml"'
    frames = placed(plan)[0]["first"].frames
    if not any(frames):
        pytest.skip("frame numbers are hidden")
    assert {frame - 6 >> 1 & 15 for frame in frames} <= {0, 15}


@pytest.mark.parametrize(("ballast", "threads"), [(96, 1), (0, 8)])
def test_the_search_for_colours_stays_within_free_memory(
    build, tmp_path, monkeypatch, ballast, threads
):
    free = 128  # MiB, where each thread would need 4 GiB
    monkeypatch.setattr("whymiss.machine.calibration.buffers.free_memory", lambda: free << 20)
    masks = [str(bit) for bit in range(12, 22)]
    (plan := tmp_path / "plan.toml").write_text(
        f'[[variable]]\nfunction = "allocate"\ncolours = [0]\n[colours]\nmasks = {masks}'
    )
    command = build(PROGRAMS / "crowd.c", *FLAGS, "-fopenmp"), ballast, threads, free
    applied = run_with_plan(read_plan(plan), list(map(str, command)))
    assert applied.exit_status == 0
    assert "colour" in applied.problems[0]


def test_hidden_frames_are_reported(apply, build):
    without = ["setpriv", "--bounding-set=-sys_admin"] if os.geteuid() == 0 else []
    result = apply(COLOURED, build(PLACED, *FLAGS), prefix=without)
    assert result.returncode == STATUS
    assert "first: not in colours 1-2: Linux shows frame numbers only" in result.stderr


def test_colours_can_be_those_of_a_machine(apply):
    # Its last cache has 8 MiB in 16 ways, so 128 pages in each.
    plan = plan_of(first="colours = [128]") + f'[colours]\nby = "cache"\nmachine = "{TWO_LEVEL}"'
    assert "choose from 0 to 127" in apply(plan, "true").stderr
    refusal = apply(plan.replace("cache", "banks"), "echo", "ran")
    assert (refusal.returncode, refusal.stdout) == (2, "") and "dram-map" in refusal.stderr


def test_the_allocator_keeps_its_promises_under_threads_and_forks(apply, build):
    result = apply(
        '[[variable]]\nfunction = "work"\nalign = 64', build(PROGRAMS / "churn.c", *FLAGS)
    )
    assert result.returncode == 0, result.stderr


def test_fortran_arrays(apply, build):
    plan = plan_of(Pressure=HUGE, SALT=HUGE, depth=HUGE)
    result = apply(plan, build(PROGRAMS / "arrays.f90", "-O1", "-g"))
    assert result.stdout == "2950000.0\n"
    sizes = dict(re.findall(r"(\w+): in huge pages; ([\d.]+) .iB in 1 block", result.stderr))
    expected = {"Pressure": 8e5 / 2**10, "SALT": 4e5 / 2**10, "depth": 3.2e6 / 2**20}
    assert {name: float(size) for name, size in sizes.items()} == pytest.approx(expected, rel=0.02)


def test_a_member_in_a_vector_is_found_by_its_whole_name(apply, build, tmp_path):
    source = (EXAMPLES / "particles.cpp").read_text()
    (short := tmp_path / "particles.cpp").write_text(source.replace("2'000'000", "1000"))
    result = apply(plan_of(**{"world.particles": HUGE}), build(short, "-O2", "-g"))
    assert "world.particles: in huge pages" in result.stderr


def test_the_program_keeps_its_input_output_and_signal(apply):
    result = apply(plan_of(x=HUGE), "sh", "-c", "cat; kill -USR1 $$", input="typed")
    assert (result.stdout, result.returncode) == ("typed", 128 + signal.SIGUSR1)
    assert apply(plan_of(x=HUGE), "no-such-program").returncode == 127


def test_the_program_outlives_whymiss_unharmed(build, tmp_path):
    (plan := tmp_path / "plan.toml").write_text(plan_of(first=HUGE, blank=HUGE))
    command = [*WHYMISS, "apply", plan, "--", "sh", "-c", '"$0" wait; echo "status;$?;;"']
    with started([*command, build(PLACED, *FLAGS)], text=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.kill()
        process.wait()
        variables = shown(process.communicate("\n")[0])
    assert variables["status"].address == STATUS and advised(variables) == {"blank"}


# From findings


@pytest.fixture(scope="module")
def suggested(build, tmp_path_factory):
    directory = tmp_path_factory.mktemp("suggested")
    program = build(PROGRAMS / "lookups.c", "-O2", "-g")
    summary = run("it's.whymiss", [program, 300_000], TWO_LEVEL, cwd=directory).stderr
    hint = shlex.split(re.search(r"Plan: whymiss (.*)", summary)[1])
    written = whymiss(*hint, cwd=directory)
    assert written.returncode == 0, written.stderr
    return directory / hint[-1], shlex.split(written.stderr.partition("Next: whymiss")[2])


def test_a_finding_leads_to_a_plan_that_places_its_variable_alone(suggested):
    plan, command = suggested
    result = whymiss(*command, cwd=plan.parent)
    assert result.stderr == "whymiss: table: in huge pages; 64 MiB in 1 block.\n"
    assert result.stdout == execute(command[-2:]).stdout
    profile = plan.with_name("it's.whymiss")
    calls = query(profile, "FROM allocation_stacks WHERE object = 'table' AND depth = 0")
    assert [(call["function"], call["line"]) for call in calls] == [("main", 18)]
    before = plan.read_text()
    assert "--force" in whymiss("report", profile, "--plan", plan).stderr
    assert plan.read_text() == before


def test_stacks_need_no_names(suggested, apply):
    plan, command = suggested
    result = apply(plan.read_text().replace('"table"', '"other"'), *command[-2:])
    assert "other: in huge pages; 64 MiB in 1 block." in result.stderr


def test_a_rebuilt_program_is_matched_by_name_or_else_told(suggested, apply, build):
    plan, source = suggested[0].read_text(), PROGRAMS / "lookups.c"
    said = apply(plan, build(source, "-O1", "-g", "-DEDITED"), 1).stderr
    assert "64 MiB in 1 block (found by name in another build: table at lookups.c:18)" in said
    said = apply(plan, build(source, "-O2", "-g", "-Dtable=renamed"), 1).stderr
    assert "table: matched nothing. lookups has been rebuilt" in said


def test_a_sampled_profile_gives_a_plan(build, tmp_path):
    if load_machine("host").huge_pages == "always":
        pytest.skip("the table is in huge pages already")
    source = (PROGRAMS / "lookups.c").read_text().replace("1 << 20", "4 << 20")  # beyond any TLB
    (large := tmp_path / "lookups.c").write_text(source)
    program, profile = build(large, "-O2", "-g"), tmp_path / "sampled"
    options = "--source", "timer", "-o", profile
    sampled = whymiss("sample", *options, "--", program, 3_000_000)
    if sampled.returncode:
        pytest.skip("sampling is not allowed")
    whymiss("report", profile, "--plan", plan := tmp_path / "plan.toml")
    assert whymiss("apply", plan, "--", program, 1).stderr.endswith("256 MiB in 1 block.\n")


def test_serial_first_touch_gives_blocks_and_the_threads_nodes(build, tmp_path):
    source = (EXAMPLES / "first_touch.c").read_text().replace("8 << 20", "1 << 20")
    (short := tmp_path / "first_touch.c").write_text(source.replace("ROUNDS = 10", "ROUNDS = 3"))
    options = "--machine", TWO_SOCKET, "--threads", 4, "--bind", "spread", "-o", tmp_path / "p"
    whymiss("run", *options, "--", build(short, "-O2", "-g", "-fopenmp"))
    whymiss("report", tmp_path / "p", "--plan", tmp_path / "plan.toml")
    plan = read_plan(tmp_path / "plan.toml")
    assert {rule.name: rule.block for rule in plan.rules} == dict.fromkeys("abc", (0, 1, 0, 1))
    assert plan.threads.nodes == (0, 1, 0, 1)


def test_neighbouring_parts_on_one_node_are_one():
    traffic = [{"address": page << 12, "node": 1 - page // 50, "weight": 9} for page in range(100)]
    assert best_parts(traffic, 8) == (1, 0)


def test_a_profile_with_nothing_to_cure_gives_no_plan(tmp_path):
    run(tmp_path / "p", ["true"])
    result = whymiss("report", tmp_path / "p", "--plan", tmp_path / "plan.toml")
    assert result.returncode == 2 and "by hand" in result.stderr
    assert not (tmp_path / "plan.toml").exists()
