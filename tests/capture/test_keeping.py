"""A second run of a command takes its translations from the cache, and nothing else changes."""

import os
import shutil
from pathlib import Path

import pytest
from driver import TWO_LEVEL, assert_expected_accesses, query, totals

import whymiss
from whymiss.capture import keeping
from whymiss.capture.x86.translator import Translator

HAZARDS = Path(__file__).parent / "programs" / "hazards"
FLAGS = "-O2", "-g", "-pthread"
SOURCE = "volatile long NAME; int main(void) { NAME = 1; return STATUS; }\n"


@pytest.fixture
def profiled(tmp_path, monkeypatch):
    """profiled(command, **options) gives the profile, and how many runs of code were translated."""
    monkeypatch.setenv("WHYMISS_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    requests, translate = [], Translator.translate

    def counting(self, *request):
        requests.append(request)
        return translate(self, *request)

    def profiled(command, **options):
        requests.clear()
        return whymiss.run(command, machine=TWO_LEVEL, **options), len(requests)

    monkeypatch.setattr(Translator, "translate", counting)
    return profiled


@pytest.fixture
def program(build, tmp_path):
    source = tmp_path / "program.c"
    source.write_text(SOURCE)
    return Path(shutil.copy(build(source, *FLAGS, "-DNAME=alpha", "-DSTATUS=0x3A"), tmp_path))


def test_the_second_run_translates_nothing_and_counts_the_same(profiled, program):
    (cold, many), (warm, none) = profiled([program]), profiled([program])
    assert many > 50 and none == 0
    sql = "SELECT function, line, address, object, loads, stores FROM costs ORDER BY ALL"
    assert query(cold.path, sql) == query(warm.path, sql)


@pytest.mark.parametrize("hazard", ["fault_repaired", "code_rewritten_with_mprotect", "exec"])
def test_hazards_with_kept_code(profiled, build, capfd, hazard):
    command = [build(HAZARDS / f"{hazard}.c", *FLAGS)]
    _, many = profiled(command)
    capfd.readouterr()
    warm, few = profiled(command)
    assert warm.exit_status == 0 and few < many
    assert_expected_accesses(warm.path, capfd.readouterr().err)


@pytest.mark.parametrize("option", ["start_paused", "fast"])
def test_bare_code_is_kept(profiled, build, option):
    command = [build(HAZARDS / "fault_repaired.c", *FLAGS)]
    (_, many), (warm, few) = (profiled(command, **{option: True}) for _ in range(2))
    assert warm.exit_status == 0 and few < many / 4


def patch(path, old, new):
    """In place, with the same build id and size."""
    image = path.read_bytes()
    assert old in image
    with path.open("r+b") as file:
        file.write(image.replace(old, new))


def test_patched_code_is_run_though_its_time_is_set_back(profiled, program):
    profiled([program])
    before = program.stat()
    patch(program, b"\xb8\x3a\0\0\0", b"\xb8\x3b\0\0\0")  # mov $STATUS, %eax
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert profiled([program])[0].exit_status == 0x3B


def test_new_symbols_alone_make_an_entry_stale(profiled, program):
    _, many = profiled([program])
    patch(program, b"alpha\0", b"omega\0")
    profile, again = profiled([program])
    assert again == many
    assert totals(profile.path, "stores")["omega"] == (1,)


def test_another_version_of_whymiss_translates_afresh(profiled, program, monkeypatch, tmp_path):
    source = tmp_path / "package" / "x86" / "templates.py"
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(keeping, "OWN_PACKAGES", [source.parent.parent])
    monkeypatch.setattr(keeping, "_fingerprint", keeping._fingerprint.__wrapped__)
    counts = []
    for version in "1", "1.1":
        source.write_text(version)
        counts.append(profiled([program])[1])
    assert counts[0] == counts[1] > 0 == profiled([program])[1]


def test_a_damaged_entry_is_replaced(profiled, program, tmp_path):
    _, many = profiled([program])
    [entry] = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[::-1])
    assert [profiled([program])[1] for _ in range(2)] == [many, 0]


def test_it_can_be_switched_off(profiled, program, monkeypatch, tmp_path):
    monkeypatch.setenv("WHYMISS_CACHE", "off")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert profiled([program])[1] == profiled([program])[1] > 0
    assert not any((tmp_path / name).exists() for name in ("off", ".cache", "cache"))
