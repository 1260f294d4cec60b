import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whymiss.probes.selector import Event, parse
from whymiss.probes.spelling import is_function
from whymiss.probes.words import SelectorError
from whymiss.symbols.descriptions import Location

LOAD, STORE = Event.LOAD, Event.STORE


@pytest.mark.parametrize(
    ("text", "name", "is_meant"),
    [
        ("Grid::relax", "sim::Grid<std::pair<int, int> >::relax", True),
        ("relax", "relax<double>", True),
        ("relax<float>", "relax<double>", False),
        ("lax", "sim::relax", False),
    ],
)
def test_namespaces_and_template_arguments_may_be_left_out(text, name, is_meant):
    assert is_function(text, name, Location(name, "grid.cpp", 1, "")) == is_meant


def gist(selector):
    terms = [(set(kinds), verdict and verdict[:3]) for kinds, verdict in selector.terms]
    return terms, *(word and word.text for word in (selector.variable, selector.function))


@pytest.mark.parametrize(
    ("text", "terms", "variable", "function"),
    [
        ("stores to A", [({STORE}, None)], "A", None),
        ("  LOADS\tOf A   In f ", [({LOAD}, None)], "A", "f"),
        ("loads in f of A", [({LOAD}, None)], "A", "f"),
        ("each L1 miss on A", [({LOAD, STORE}, ("l1", True, False))], "A", None),
        ("cold LLC store misses", [({STORE}, ("llc", True, True))], None, None),
        (
            "stores, and TLB load hits",
            [({STORE}, None), ({LOAD}, ("tlb", False, False))],
            None,
            None,
        ),
        ("entry to f", [({Event.ENTRY}, None)], None, "f"),
        ("frees of mesh%depth", [({Event.FREE}, None)], "mesh%depth", None),
        ('accesses to "in" in "a ""b"""', [({LOAD, STORE}, None)], "in", 'a "b"'),
        ("once A passes 10% load misses in f", [({LOAD}, None)], "A", "f"),
    ],
)
def test_meaning(text, terms, variable, function):
    assert gist(parse(text)) == (terms, variable, function)


def test_lines_threads_and_thresholds():
    selector = parse("stores to B at src/a.c:17 by thread 2, once A passes 2.5 % L2 misses in f")
    counted, verdict, share = selector.threshold
    assert gist(selector) == ([({STORE}, None)], "B", None)
    assert (selector.line.file.text, selector.line.number, selector.thread) == ("src/a.c", 17, 2)
    assert gist(counted) == ([({LOAD, STORE}, None)], "A", "f")
    assert (verdict.level, share) == ("l2", 0.025)


@pytest.mark.parametrize(
    ("text", "marks", "words"),
    [
        ("stroes to A", "^^^^^^", "did you mean `stores`?"),
        ("L1 mises on A", "   ^^^^^", "did you mean `misses`?"),
        ("loads of A inn f", "           ^^^", "did you mean `in`?"),
        ("loads of", "         ^", "Expected a variable"),
        ("", "^", "Expected a kind of event"),
        ('loads of "A', "         ^", "never closed"),
        ("loads of A of B", "           ^^", "a second variable"),
        ("once A passes 110% misses", "              ^^^^", "below 100"),
        ("once A passes 10% loads", "                  ^^^^^", "on misses or hits"),
        ("TLB cold misses", "    ^^^^", "Only a cache's"),
        ("loads and entries of A", "                     ^", "no variable"),
    ],
)
def test_a_mistake_is_pointed_at(text, marks, words):
    with pytest.raises(SelectorError) as raised:
        parse(text)
    shown, pointer = raised.value.__notes__[0].split("\n")
    assert (shown.strip(), pointer) == (text, "    " + marks)
    assert words in str(raised.value)


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_can_be_quoted(variable, function):
    first, second = (name.replace('"', '""') for name in (variable, function))
    assert gist(parse(f'loads of "{first}" in "{second}"'))[1:] == (variable, function)


VOCABULARY = """loads load each L1 tlb cold misses hit and , to in at by thread once passes 10% 7 %
    entries A a.c:1 " "" ²"""


@given(st.lists(st.sampled_from(VOCABULARY.split()) | st.text(max_size=3), max_size=9))
def test_any_text_is_parsed_or_refused(words):
    with contextlib.suppress(SelectorError):
        assert parse(" ".join(words)).terms
