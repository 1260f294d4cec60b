"""Changes are read as people type them, and mistakes are named."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from whatif.trials import DOUBLE, INT, plans_for, static, struct

from whymiss.advise.changes import OPTIONS, Change, Verb, parse_change
from whymiss.errors import WhymissError
from whymiss.events.objects import Origin, Storage
from whymiss.symbols.naming import Shape

SHAPES = {
    static("grid"): Shape(DOUBLE),
    static("world.bodies"): Shape(struct("body", mass=DOUBLE, id=INT)),
    static("opaque"): None,
    Origin(Storage.STACK, symbol="local"): Shape(DOUBLE),
    Origin(Storage.THREAD_LOCAL, symbol="mine"): Shape(DOUBLE),
}


@pytest.mark.parametrize(
    ("text", "verb", "subject", "options"),
    [
        ("pad a", Verb.PAD, "a", {"by": 64}),
        ("  Pad_Rows\tgrid  ROW = 32 KiB by=8 ", Verb.PAD_ROWS, "grid", {"row": 32768, "by": 8}),
        ("align heap at a.c:12 to=4k", Verb.ALIGN, "heap at a.c:12", {"to": 4096}),
        ("split mesh%cells hot=a, b+c", Verb.SPLIT, "mesh%cells", {"hot": ("a", "b", "c")}),
        ("bind operator==::cache node=1", Verb.BIND, "operator==::cache", {"node": 1}),
        ("threads 0,2, 4-7", Verb.THREADS, "0,2, 4-7", {}),
    ],
)
def test_spelling_is_free(text, verb, subject, options):
    assert parse_change(text) == Change(verb, subject, options)


WORDS = [*Verb, *{f"{key}=" for known in OPTIONS.values() for key in known}, "=", "64", "-1", "x"]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=6).map(" ".join))
def test_any_text_is_refused_or_reads_back_the_same(text):
    try:
        change = parse_change(text)
    except WhymissError as error:
        assert str(error).startswith("Cannot try")
    else:
        assert parse_change(change.text) == change


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ([""], "write one such as"),
        (["tranpose grid"], "did you mean 'transpose'?"),
        (["pad"], "follow pad with a variable"),
        (["pad-rows grid rows=8"], "did you mean 'row'?"),
        (["interleave grid node=1"], "leave it out"),
        (["pad grid by=1 by=2"], "given twice"),
        (["pad grid by=0"], "from 1 to"),
        (["align grid to=48"], "a power of two"),
        (["bind grid"], "node=0"),
        (["pad grod"], "did you mean 'grid'?"),
        (["pad bodies"], "did you mean 'world.bodies'?"),
        (["pad zzz"], "choose from grid, world.bodies, opaque"),
        (["pad local"], "on the stack"),
        (["pad mine"], "thread-local"),
        (["split world.bodies hot=mas"], "did you mean 'mass'?"),
        (["split world.bodies hot=mass,id"], "no cold field"),
        (["to-arrays grid"], "double, which has no fields"),
        (["to-arrays opaque"], "build it with -g"),
        (["pad-elements opaque"], "add element=BYTES"),
        (["transpose grid"], "add row=BYTES"),
        (["transpose grid row=100"], "not in elements"),
        (["transpose grid row=80 in=nowhere"], "no function 'nowhere'"),
        (["transpose grid row=80 in=grid.c:999"], "no access at 'grid.c:999'"),
        (["transpose grid row=80", "pad-rows grid row=160"], "a different row"),
        (["block grid", "cyclic GRID"], "undoes 'block grid'"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(changes, words):
    with pytest.raises(WhymissError) as error:
        plans_for(changes, SHAPES)
    assert words in str(error.value)


def test_namesakes_change_together_unless_one_is_qualified():
    mapped = Origin(Storage.MAPPING, symbol="grid")
    shapes = SHAPES | {mapped: None}
    assert set(plans_for(["pad grid"], shapes)[0]) == {static("grid"), mapped}
    assert set(plans_for(["pad grid (mapping)"], shapes)[0]) == {mapped}
    plans, (note,) = plans_for(["pad-elements grid"], shapes)
    assert set(plans) == {static("grid")}
    assert "left as they are" in note
