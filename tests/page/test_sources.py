"""Which source files a page holds, and what it says of the others."""

import os
import shutil
from types import SimpleNamespace

import pytest
from driver import execute, record, replay, run, whymiss
from hypothesis import given
from hypothesis import strategies as st
from toolchain import need

from whymiss.report.page.highlighting import highlight
from whymiss.report.page.labels import shortest_endings
from whymiss.report.page.sources import Found, Sources, State
from whymiss.symbols.source_files import digest

TEXT = "volatile int cell; /* as built */\nint main(void) { for (; cell < 9999;) cell++; }\n"
SHA = digest(TEXT.encode())


@pytest.fixture
def app(tmp_path):
    need("cc")
    source = tmp_path / "project" / "src" / "app.c"
    source.parent.mkdir(parents=True)
    source.write_text(TEXT)
    assert execute(["cc", "-g", source, "-o", tmp_path / "app"]).returncode == 0
    return SimpleNamespace(source=source, program=tmp_path / "app", profile=tmp_path / "p")


def shown(tab, profile, *options):
    """What the command says, and what the source view does."""
    page = profile.with_suffix(".html")
    result = whymiss("report", profile, "--html", page, "--force", *options)
    assert result.returncode == 0, result.stderr
    return result.stderr, tab.open(page, view="source", line="app.c:2").text()


def test_left_out_moved_and_changed_files_are_said_to_be_so(tab, app, tmp_path):
    run(app.profile, [app.program])
    said, text = shown(tab, app.profile, "--no-source")
    assert "left out" in text and "as built" not in text and "holds" not in said
    assert [row["line"] for row in tab.rows("listing")] == ["2"]

    moved = shutil.move(tmp_path / "project", tmp_path / "moved")
    said, text = shown(tab, app.profile)
    assert "Not found: app.c" in said and "or has moved" in text and "--source-root" in text
    said, text = shown(tab, app.profile, "--source-root", moved)
    assert "holds the source of app.c" in said and "as built" in text and "wrong" not in text

    (moved / "src" / "app.c").write_text(TEXT.replace("as built", "edited"))
    said, text = shown(tab, app.profile, "--source-root", moved)
    assert "Changed since the run: app.c" in said and "has changed" in text and "edited" in text


def test_a_replay_knows_the_source_as_it_was_recorded(tab, app, tmp_path):
    os.utime(app.source, (later := app.program.stat().st_mtime + 60, later))
    record(tmp_path / "t.trace", [app.program])
    app.source.write_text("edited\n")
    replay(tmp_path / "t.trace", app.profile)
    _, text = shown(tab, app.profile)
    assert "has changed since the run" in text and "edited" not in text
    app.source.write_text(TEXT)
    _, text = shown(tab, app.profile)
    assert "as built" in text and "modified after the program was built" in text


def test_a_profile_cannot_have_a_file_embedded_by_naming_it(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    private = [tmp_path / "private.c", root / ".env", root / "notes.txt", root / "link.c"]
    for file in private[:-1]:
        file.write_text("private")
    private[-1].symlink_to(private[0])
    for name in [*map(str, private), "../private.c", "/x/../../private.c", "/x/a\0.c", "", "/"]:
        for sha256 in (None, SHA):
            assert Sources([root]).find(name, sha256).text is None


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.c")
    assert Sources([tmp_path]).find(str(tmp_path / "a.c"), SHA) == Found(State.MISSING)


def test_of_namesakes_under_a_root_the_unchanged_one_is_taken(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "app.c").write_text("other")
    (tmp_path / "app.c").write_text(TEXT)
    sources = Sources([tmp_path])
    assert sources.find("/gone/src/app.c", SHA) == Found(State.SAME, TEXT)
    assert sources.find("/gone/src/app.c", None) == Found(State.UNVERIFIED, "other")


def test_files_are_named_as_briefly_as_tells_them_apart():
    paths = ["/p/a/util.c", "/p/b/util.c", "/p/main.c", "a/util.c"]
    assert shortest_endings(paths) == ["p/a/util.c", "b/util.c", "main.c", "a/util.c"]


@given(
    st.text('ab1 "/*#\n\t\\é😀'), st.sampled_from(["a.c", "a.f90", "a.rs", "vector", "a.nothing"])
)
def test_tokens_lie_in_order_within_their_lines(text, file):
    for line, tokens in zip(text.split("\n"), highlight(file, text), strict=False):
        edges = [0, *(edge for start, end, _ in tokens for edge in (start, end)), len(line)]
        assert edges == sorted(edges)
