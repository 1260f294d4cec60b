"""What shell scripts do to the programs that they start."""

import resource
from pathlib import Path

import pytest
from driver import TWO_LEVEL, query, run, totals

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out.whymiss"


@pytest.fixture
def ending(build):
    return build(PROGRAMS / "ending.c", "-O2", "-g", "-pthread")


def shell(profile, script, *arguments, **options):
    result = run(profile, ["sh", "-c", script, *arguments], TWO_LEVEL, **options)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("removal", ["rm program;", ""], ids=["replaced", "overwritten"])
def test_a_rebuilt_program_has_its_own_names(build, profile, removal):
    source = Path("renamed.c").absolute()
    source.write_text("volatile long NAME; int main(void) { NAME = 1; }\n")
    builds = [build(source, "-O2", "-g", f"-DNAME={name}") for name in ("alpha", "omega")]
    shell(profile, f'cp "$0" program; ./program; {removal} cp "$1" program; ./program', *builds)
    stores = totals(profile, "stores")
    assert (stores["alpha"], stores["omega"]) == ((1,), (1,))


def test_a_child_that_crashes_is_reported(profile, ending):
    result = shell(profile, '"$0" segfault; true', ending)
    assert "ending, a child, died of SIGSEGV" in result.stderr
    assert query(profile, "SELECT partial FROM runs") == [{"partial": True}]


def test_a_limit_on_address_space_leaves_room(profile, ending):
    result = shell(profile, 'ulimit -v 2000000; "$0" exit 0; ulimit -v', ending)
    assert result.stdout.split()[-1] == "2000000"
    assert totals(profile, "stores")["witness"] == (1000,)


@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_FSIZE])
def test_a_limit_that_leaves_no_room_is_refused(profile, limit):
    result = run(
        profile, ["touch", "ran"], preexec_fn=lambda: resource.setrlimit(limit, (1 << 32, 1 << 32))
    )
    assert result.returncode == 2
    assert "ulimit" in result.stderr
    assert not Path("ran").exists()


def test_more_children_than_the_soft_limit_has_descriptors_for(profile):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    result = shell(
        profile,
        "mkfifo gate; exec 3<>gate; for i in $(seq 16); do read x <&3 & done; "
        "seq 16 >&3; wait; ulimit -n",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, hard)),
    )
    assert result.stdout == "48\n"
    assert query(profile, "SELECT * FROM unfollowed") == []
