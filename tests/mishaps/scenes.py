"""Each scene takes a stage, the name of a command, and an empty directory to work in."""

import contextlib
import os
import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from driver import TIMEOUT, execute, started
from sampling.support import unprivileged
from toolchain import need

from mishaps.stage import Stage, assert_refused, assert_succeeded, assert_whole, contents

PRIVATELY = "unshare", "--map-root-user", "--mount", "sh", "-c"
KILLS = 12


def _on_own_disk(words, here, preparation, **variables):
    """Mounts 8 MiB on here/disk for the command alone, with what is there before and after."""
    need("unshare")
    mount = "mount -t tmpfs -o size=8m none disk"
    if execute([*PRIVATELY, mount], cwd=here).returncode:
        pytest.skip("no small file system can be mounted here")
    script = f"""mv disk before; mkdir disk; {mount}; cp -r before/. disk; {preparation}
        "$@"; status=$?
        cp -r disk after; umount -l disk; rmdir disk; mv after disk; exit $status"""
    return execute([*PRIVATELY, script, "sh", *words], cwd=here, env=os.environ | variables)


def _earlier_on_disk(stage, command, here):
    (here / "disk").mkdir()
    return here / "disk/out", stage.copy_earlier(command, here / "disk/out")


def full_disk(stage, command, here):
    output, earlier = _earlier_on_disk(stage, command, here)
    words = stage.words(command, output, "--force")
    result = _on_own_disk(words, here, "cat /dev/zero >disk/filler 2>/dev/null")
    assert_refused(result, "No space left")
    assert (result.stdout, contents(output)) == ("", earlier)
    assert sorted(os.listdir(output.parent)) == ["filler", "out"]


def disk_that_fills(stage, command, here, **variables):
    """The program itself fills it. The result goes elsewhere, or the user is told of its loss."""
    output, earlier = _earlier_on_disk(stage, command, here)
    words = stage.words(command, output, "--force")
    if "--" not in words:
        pytest.skip("it runs no program")
    at = words.index("--") + 1
    words[at:at] = "sh", "-c", 'cat /dev/zero >disk/filler 2>/dev/null; exec "$@"', "sh"
    result = _on_own_disk(words, here, "", **{"TMPDIR": str(here)} | variables)
    assert contents(output) == earlier
    if command == "record":
        assert "No space left" in result.stderr and "Traceback" not in result.stderr, result.stderr
    elif variables and result.returncode:
        assert_refused(result, "No space left")
    else:
        elsewhere = Path(re.search(r"so the profile is (.*)\.", result.stderr)[1])
        assert_succeeded(command, result, elsewhere)
        shutil.rmtree(elsewhere)


def all_disks_fill(stage, command, here):
    disk_that_fills(stage, command, here, TMPDIR=str(here / "disk"))


def read_only_directory(stage, command, here):
    output, earlier = _earlier_on_disk(stage, command, here)
    result = _on_own_disk(stage.words(command, output, "--force"), here, "mount -o remount,ro disk")
    assert_refused(result, "Read-only")
    assert (result.stdout, contents(output)) == ("", earlier)


def read_only_home(stage, command, here):
    (here / "disk").mkdir()
    places = dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(here / "disk"))
    words = stage.words(command, here / "out")
    result = _on_own_disk(words, here, "mount -o remount,ro disk", **places)
    assert_succeeded(command, result, here / "out")


def _limited(stage, command, here, option, values, *causes):
    need("prlimit")
    for value in values:
        output = here / f"out-{value}"
        earlier = stage.copy_earlier(command, output)
        words = ["prlimit", f"--{option}={value}", *stage.words(command, output, "--force")]
        result = execute(words, cwd=here)
        if result.returncode:
            assert_refused(result, *causes)
            assert contents(output) == earlier
        else:
            assert_succeeded(command, result, output)


def address_space_limit(stage, command, here, mebibytes=(300, 1024, 1500, 17000)):
    _limited(stage, command, here, "as", [each << 20 for each in mebibytes], "ulimit -v")


def data_limit(stage, command, here, mebibytes=(100, 400, 600)):
    _limited(stage, command, here, "data", [each << 20 for each in mebibytes], "ulimit -d")


def descriptor_limit(stage, command, here):
    _limited(stage, command, here, "nofile", [8, 64], "open files", "ulimit -n")


def soft_descriptor_limit(stage, command, here):
    """whymiss raises its own, and a program keeps the user's."""
    need("prlimit")
    words = stage.words(command, output := here / "out")
    if "--" in words:
        at = words.index("--") + 1
        words[at:at] = "sh", "-c", '[ $(ulimit -n) = 11 ] && exec "$@"', "sh"
    assert_succeeded(command, execute(["prlimit", "--nofile=11:", *words]), output)


def file_size_limit(stage, command, here):
    _limited(stage, command, here, "fsize", [1000, 300_000], "too large", "ulimit -f")


def strict_container(stage, command, here):
    stage.copy_earlier(command, output := here / "out")
    result = execute([stage.program("refuse"), *stage.words(command, output, "--force")])
    if command == "sample":
        assert_refused(result, "security policy")
    else:
        assert_succeeded(command, result, output)
    assert ("randomisation" in result.stderr) == (command in ("run", "record"))


def unprivileged_user(stage, command, here):
    here.chmod(0o777)
    words = [*unprivileged(), *stage.words(command, here / "out")]
    assert_succeeded(command, execute(words, cwd=here), here / "out")


def result_of_another_user(stage, command, here):
    if os.geteuid():
        pytest.skip("only root can be two users")
    here.chmod(0o1777)  # as /tmp
    earlier = stage.copy_earlier(command, output := here / "out")
    result = execute([*unprivileged(), *stage.words(command, output, "--force")], cwd=here)
    assert_refused(result, "Permission denied", "not permitted")
    assert (result.stdout, contents(output), os.listdir(here)) == ("", earlier, ["out"])


def _odd_paths(command, here, name, locale):
    (place := here / name).mkdir()
    words = Stage(place).words(command, place / name)
    result = execute(words, cwd=place, env=os.environ | locale, errors="replace")
    assert_succeeded(command, result, place / name)


def spaces_and_accents(_, command, here):
    _odd_paths(command, here, "d'été [1] *$ 100%", {"LC_ALL": "C.UTF-8"})


def bytes_that_are_no_text(_, command, here):
    _odd_paths(command, here, os.fsdecode(b"\xe9t\xe9\n\xff"), {"LC_ALL": "C.UTF-8"})


def accents_in_the_c_locale(_, command, here):
    _odd_paths(command, here, "été 夏", {"LC_ALL": "C", "PYTHONUTF8": "0"})


def _twice(words, here):
    with started(words, cwd=here, text=True) as one, started(words, cwd=here, text=True) as two:
        return [(each.communicate(timeout=TIMEOUT)[1], each.returncode) for each in (one, two)]


def two_at_once(stage, command, here):
    """Each keeps its result, unless it is told that the name has been taken."""
    endings = _twice(stage.words(command, here / "out"), here)
    assert all(not status or "exists" in stderr for stderr, status in endings), endings
    assert len(os.listdir(here)) == [status for _, status in endings].count(0) > 0
    for path in here.iterdir():
        assert_whole(command, path)


def two_at_once_by_force(stage, command, here):
    stage.copy_earlier(command, here / "out")
    endings = _twice(stage.words(command, here / "out", "--force"), here)
    assert not any(status for _, status in endings), endings
    assert (here / "out").exists()
    for path in here.iterdir():
        assert_whole(command, path)


def killed(stage, command, here, kills=KILLS):
    """Mostly near its end, while it saves. There is always a whole result, the old or the new."""
    stage.copy_earlier(command, output := here / "out")
    words, dice = stage.words(command, output, "--force"), random.Random(command)
    for _ in range(kills):
        before = os.listdir(here)
        with started(words, cwd=here) as process:
            time.sleep(dice.random() * 0.5)
            if dice.random() < 0.7:
                _await_writing(process, here, before)
                time.sleep(dice.random() * 0.1)
            process.send_signal(dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
            stderr = process.communicate(timeout=TIMEOUT)[1].decode()
        assert "Traceback" not in stderr, stderr
        if re.search("partial|SIGTERM", stderr):  # it passed the signal on, and kept what had run
            shutil.rmtree(output) if output.is_dir() else output.unlink()
            stage.copy_earlier(command, output)
        assert_whole(command, output)
    assert_succeeded(command, execute(words, cwd=here), output)


def _await_writing(process, here, before):
    while process.poll() is None:
        with contextlib.suppress(OSError):
            if any(contents(here / name) for name in set(os.listdir(here)) - set(before)):
                return
        time.sleep(0.002)


SCENES = (
    *(full_disk, disk_that_fills, all_disks_fill, read_only_directory, read_only_home),
    *(address_space_limit, data_limit, descriptor_limit, soft_descriptor_limit, file_size_limit),
    *(strict_container, unprivileged_user, result_of_another_user),
    *(spaces_and_accents, bytes_that_are_no_text, accents_in_the_c_locale),
    *(two_at_once, two_at_once_by_force, killed),
)
