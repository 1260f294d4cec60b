import errno
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from whymiss.errors import WhymissError
from whymiss.profile.destination import Destination
from whymiss.profile.layout import write_manifest


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    for name in "here", "temporary":
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))


def writer(mark):
    return lambda directory: write_manifest(directory, [mark])


def save(mark, path=None, force=False, program="./bin/app"):
    return Destination.checked(program, path and Path(path), force).save(writer(mark))


def holds(path, mark):
    return mark in Path(path, "profile.json").read_text()


def test_default_names_count_up_past_gaps():
    assert save("a") == Path("app.1.whymiss")
    os.mkdir("app.7.whymiss")
    assert save("b") == Path("app.8.whymiss")
    assert sorted(os.listdir()) == ["app.1.whymiss", "app.7.whymiss", "app.8.whymiss"]


def test_default_names_need_no_quoting():
    assert save("a", program="/x/-my app$") == Path("my_app_.1.whymiss")


def test_runs_that_end_together_each_get_a_name():
    with ThreadPoolExecutor(8) as pool:
        paths = list(pool.map(save, [f"mark{n}x" for n in range(24)]))
    assert all(holds(path, f"mark{n}x") for n, path in enumerate(paths))


def test_only_force_replaces_a_profile():
    save("first", "p")
    with pytest.raises(WhymissError, match="--force"):
        save("second", "p")
    assert holds("p", "first")
    save("second", "p", force=True)
    assert holds("p", "second")
    assert os.listdir() == ["p"]


def test_force_keeps_a_link_and_replaces_its_profile():
    save("first", "p")
    os.symlink("p", "link")
    save("second", "link", force=True)
    assert holds("p", "second") and os.path.islink("link")


@pytest.mark.parametrize("path", ["file", "directory", ".", "p"])
def test_force_replaces_nothing_of_the_users(path):
    save("first", "p")
    os.mkdir("directory")
    files = [Path("file"), Path("directory/data"), Path("p/notes.txt")]
    for file in files:
        file.write_text("mine")
    with pytest.raises(WhymissError, match=r"not (part of )?a profile"):
        save("second", path, force=True)
    assert all(file.read_text() == "mine" for file in files)


@pytest.mark.parametrize("path", ["absent/p", "file/p", "x" * 300])
def test_an_unwritable_place_is_refused_beforehand(path):
    Path("file").touch()
    with pytest.raises(WhymissError, match="Cannot write"):
        Destination.checked("app", Path(path), force=False)


def test_a_place_taken_during_the_run_costs_neither_result():
    destination = Destination.checked("app", Path("p"), force=False)
    save("other", "p")
    destination.save(writer("mine"))
    assert holds("p.1.whymiss", "mine") and holds("p", "other")


def test_a_place_lost_during_the_run_does_not_cost_the_result():
    os.mkdir("out")
    destination = Destination.checked("app", Path("out/p"), force=False)
    os.rmdir("out")
    assert holds(destination.save(writer("mine")), "mine")


def test_a_failed_write_leaves_the_old_profile_and_no_litter():
    def fill_the_disk(directory):
        write_manifest(directory, ["second"])
        raise OSError(errno.ENOSPC, "No space left on device")

    save("first", "p")
    with pytest.raises(WhymissError, match="No space"):
        Destination.checked("app", Path("p"), force=True).save(fill_the_disk)
    assert holds("p", "first")
    assert os.listdir() == ["p"] and not os.listdir(tempfile.tempdir)


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_replacement_that_fails_at_its_last_step_keeps_the_old_profile(monkeypatch, can_exchange):
    save("old", "p")
    if not can_exchange:
        monkeypatch.setattr("whymiss.profile.destination.exchange", lambda *_: False)
    rename = Path.rename

    def refuse_new(source, target):
        if (source.name, Path(target).name) == ("new", "p"):
            raise OSError(errno.EIO, "refused")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", refuse_new)
    assert holds(save("new", "p", force=True), "new")
    assert holds("p", "new" if can_exchange else "old")
