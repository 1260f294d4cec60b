import json
from pathlib import Path

import pytest
from driver import WHYMISS, execute
from sampling.hardware import write
from sampling.support import unprivileged

from whymiss.sampling.diagnosis import diagnose
from whymiss.sampling.system import setting


def commands(computer):
    """True for what is allowed."""
    return {each.name: each.allowed or each.command for each in diagnose(computer.root)}


def paranoid(level):
    return f"sudo sysctl kernel.perf_event_paranoid={level}"


@pytest.mark.parametrize("level", [3, 2, 1, 0])
def test_each_ability_asks_for_no_more_than_it_needs(computer, level):
    found = commands(computer("skylake", level))
    needs = {"timer samples": 2, "page faults": 2, "memory samples": 2, "whole system": 0}
    for name, need in (needs | {"kernel code": 1, "physical addresses": 1}).items():
        assert found[name] == (level <= need or paranoid(need)), name


def test_ibs_on_an_older_kernel_needs_more(computer):
    assert commands(computer("zen"))["memory samples"] == paranoid(1)


def test_arm_is_sent_to_perf(computer):
    assert "arm_spe" in commands(computer("arm"))["memory samples"]


def test_other_settings(computer):
    vm = computer("virtual")
    write(vm.root, "proc/sys/kernel/yama/ptrace_scope", 1)
    write(vm.root, "proc/sys/kernel/perf_event_max_sample_rate", 1000)
    found = commands(vm)
    assert found["names on attach"] == "sudo sysctl kernel.yama.ptrace_scope=0"
    assert found["full rate"] == "sudo sysctl kernel.perf_event_max_sample_rate=100000"
    assert found["simulation"] is True
    write(vm.root, "proc/sys/kernel/yama/ptrace_scope", 2)
    assert commands(vm)["simulation"] == "sudo sysctl kernel.yama.ptrace_scope=1"
    write(vm.root, "proc/self/status", f"CapEff:\t{1 << 19 | 1 << 38:016x}")
    found = commands(vm)
    assert found["simulation"] is found["names on attach"] is found["whole system"] is True


def test_a_containers_policy_is_told_from_the_setting(computer):
    container = computer("virtual", paranoid=3)
    write(container.root, "proc/sys/kernel/perf_event_paranoid", -1)
    assert "--cap-add PERFMON" in commands(container)["timer samples"]


def test_the_command_as_an_unprivileged_user(perf_events):
    if setting("kernel.perf_event_paranoid") != 2:
        pytest.skip("needs the usual perf_event_paranoid")

    def settings():
        return [path.read_text() for path in Path("/proc/sys/kernel").glob("perf_event_[pm]l*")]

    before, doctor = settings(), [*unprivileged(), *WHYMISS, "doctor"]
    table, as_json = execute(doctor), execute([*doctor, "--format", "json"])
    assert table.returncode == 0 and f"For whole system:\n  {paranoid(0)}\n" in table.stdout
    allowed = {each["name"]: each["allowed"] for each in json.loads(as_json.stdout)}
    assert allowed["timer samples"] and allowed["simulation"] and not allowed["kernel code"]
    assert settings() == before and setting("kernel.perf_event_paranoid") == 2
