"""The cache gives back what its own user wrote, whole, or else nothing."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from whymiss import user_cache

STRANGER = 54321


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("WHYMISS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def entry(directory):
    user_cache.write(b"key", b"value")
    assert user_cache.read(b"key") == b"value"
    [entry] = directory.iterdir()
    return entry


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        ({"HOME": "/h"}, "/h/.cache/whymiss"),
        ({"HOME": "/h", "XDG_CACHE_HOME": "/x"}, "/x/whymiss"),
        ({"HOME": "/h", "XDG_CACHE_HOME": "relative"}, "/h/.cache/whymiss"),
        ({"HOME": "/h", "WHYMISS_CACHE": "/w"}, "/w"),
        ({"HOME": "/h", "WHYMISS_CACHE": "off"}, None),
        ({}, None),
    ],
)
def test_its_place(monkeypatch, variables, place):
    monkeypatch.setattr(os, "environ", variables)
    assert user_cache.location() == (place and Path(place))


def test_it_is_private_whatever_the_umask(directory):
    before = os.umask(0)
    try:
        user_cache.write(b"key", b"value")
    finally:
        os.umask(before)
    assert [each.stat().st_mode & 0o777 for each in (directory, *directory.iterdir())] == [
        0o700,
        0o600,
    ]


@pytest.mark.parametrize("mode", [0o720, 0o702, 0o750])
@pytest.mark.parametrize("level", [0, 1], ids=["entry", "directory"])
def test_what_others_can_reach_is_not_believed(entry, level, mode):
    (entry, entry.parent)[level].chmod(mode)
    assert user_cache.read(b"key") is None


def test_another_users_cache_is_neither_read_nor_written(entry, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: STRANGER)
    user_cache.write(b"other", b"value")
    assert user_cache.read(b"key") is None
    assert list(entry.parent.iterdir()) == [entry]


def test_nothing_is_made_in_another_users_home(directory, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: STRANGER)
    user_cache.write(b"key", b"value")
    assert not directory.exists()


def test_a_missing_home_stays_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "home")})
    user_cache.write(b"key", b"value")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("level", [0, 1], ids=["entry", "directory"])
def test_links_are_not_followed(entry, tmp_path, level):
    path = (entry, entry.parent)[level]
    path.symlink_to(path.rename(tmp_path / "elsewhere"))
    assert user_cache.read(b"key") is None


def test_a_pipe_is_no_entry(entry):
    entry.unlink()
    os.mkfifo(entry, 0o600)
    assert user_cache.read(b"key") is None


def test_an_entry_serves_only_its_own_key(entry):
    user_cache.write(b"other", b"wrong")
    [other] = set(entry.parent.iterdir()) - {entry}
    other.rename(entry)
    assert user_cache.read(b"key") is None


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
@given(st.integers(0, 8), st.integers(1, 255), st.booleans())
def test_damage_is_noticed(entry, at, flipped, is_cut):
    user_cache.write(b"key", b"value")
    data = bytearray(entry.read_bytes())
    data[at] ^= flipped
    entry.write_bytes(data[:at] if is_cut else data)
    assert user_cache.read(b"key") is None


def test_a_write_that_fails_leaves_the_old_entry_alone(entry):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        user_cache.write(b"key", bytes(100_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert user_cache.read(b"key") == b"value"
    assert list(entry.parent.iterdir()) == [entry]


def test_the_least_recently_used_make_room(directory, monkeypatch):
    monkeypatch.setattr(user_cache, "MAX_SIZE", 3500)
    for key in b"a", b"b", b"c":
        user_cache.write(key, bytes(1000))
        for each in directory.iterdir():  # the file system's clock is coarse
            os.utime(each, (0, each.stat().st_mtime - 10))
    abandoned, foreign = directory / f"{'0' * 40}.{'0' * 16}", directory / "notes.txt"
    for each in abandoned, foreign:
        each.write_bytes(bytes(1000))
        os.utime(each, (0, 0))
    user_cache.read(b"a")
    user_cache.write(b"d", bytes(1000))
    assert [key for key in (b"a", b"b", b"c", b"d") if user_cache.read(key)] == [b"a", b"c", b"d"]
    assert foreign.exists() and not abandoned.exists()


def test_writers_at_once_never_mix_their_entries(entry):
    values = [bytes([number]) * 300_000 for number in range(4)]

    def write_and_read(value):
        user_cache.write(b"key", value)
        return user_cache.read(b"key")

    with ThreadPoolExecutor(len(values)) as pool:
        assert all(found in values for found in pool.map(write_and_read, values * 10))
