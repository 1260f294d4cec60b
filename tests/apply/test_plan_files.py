import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toolchain import EXAMPLES

from whymiss.placement.plan.description import Call, Plan, Rule, Threads
from whymiss.placement.plan.matching import is_same_name
from whymiss.placement.plan.reading import parse_plan
from whymiss.placement.plan.writing import Remarks, format_plan

RULE = '[[variable]]\nname = "a"\n'
texts = st.text(st.characters(codec="utf-8"), min_size=1).filter(
    lambda text: text == text.strip() and "\0" not in text
)
nodes = st.lists(st.integers(0, 1023), min_size=1, max_size=5).map(tuple)
stack = st.lists(st.builds(Call, texts, st.integers(0, 2**48)), min_size=1, max_size=3).map(tuple)
rules = st.builds(
    Rule,
    name=texts,
    stacks=st.lists(stack, max_size=2).map(tuple),
    block=nodes | st.just("all"),
    huge_pages=st.none() | st.booleans(),
    **dict.fromkeys(["function", "at", "storage", "min_size", "node"], st.none()),
    **dict.fromkeys(["interleave", "align", "colours"], st.none()),
)


@given(rules, nodes, st.dictionaries(texts, texts, max_size=2), texts)
def test_what_is_written_is_read_back_whatever_the_remarks(rule, threads, builds, remark):
    plan = Plan((rule,), Threads(nodes=threads), None, builds)
    places = {call: remark for each in rule.stacks for call in each}
    assert (
        parse_plan(format_plan(plan, Remarks([remark], remark, [remark], places)).encode()) == plan
    )


def test_spelling_is_forgiven():
    text = '\ufeff[[Variable]]\r\nAt = " ./a.c : 12"\r\nHuge-Pages = true\r\nalign = "2m"\r\n'
    text += 'block = "1 - 3, 0"\r\n[threads]\r\nbind = " Spread"\r\n'
    rule = Rule(at=("a.c", 12), huge_pages=True, align=2 << 20, block=(1, 2, 3, 0))
    assert parse_plan(text.encode()) == Plan((rule,), Threads("spread"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "nothing to do"),
        ("version = 2\nnovelty = 1", "upgrade"),
        (RULE, "variable 1 has nothing to do"),
        ("[[variable]]\nnode = 0", "does not say which"),
        ('[variable]\nname = "a"', r"\[\[variable]]"),
        (RULE + "hugepages = true", "did you mean 'huge_pages'"),
        (RULE + "node = 0\ninterleave = 'all'", "both node and interleave"),
        (RULE + "node = true", "whole number"),
        (RULE + "align = 48", "power of two"),
        (RULE + "block = '3-1'", "such as"),
        (RULE + "block = [-1]", "such as"),
        (RULE + "colours = [0]", "what a colour is"),
        (RULE + "colours = [0]\n[colours]\nmasks = ['6^13']", "bits 12 to 63"),
        (RULE + "colours = [0]\n[colours]\nmasks = ['13', '14', '13^14']", "XOR of others"),
        (RULE + "colours = [0]\n[colours]\nmasks = ['13^13']", "none is 0"),
    ],
)
def test_mistakes_are_named(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        parse_plan(text.encode())


values = st.recursive(
    st.booleans() | st.integers() | st.text("0129-,:^+xal "), st.lists, max_leaves=4
)
tables = st.sampled_from(["", "[threads]\n", "[colours]\n", "[builds]\n", RULE])
keys = st.sampled_from([*Rule._fields, "bind", "nodes", "masks", "by", "variable", "threads"])


@given(
    st.binary()
    | st.builds(lambda t, k, v: f"{t}{k} = {json.dumps(v)}".encode(), tables, keys, values)
)
def test_anything_is_a_plan_or_a_complaint(data):
    try:
        assert isinstance(parse_plan(data), Plan)
    except ValueError as error:
        assert "; " in str(error)


@pytest.mark.parametrize(
    ("typed", "name", "is_same"),
    [
        ("world.particles", "particles", True),
        ("mesh.cells", "mesh->cells", True),
        ("a.data", "b.data", False),
        ("cells", "supercells", False),
        ("heap at a.c:3", "heap at b.c:3", False),
    ],
)
def test_names(typed, name, is_same):
    assert is_same_name(typed, name) == is_same


def test_the_plans_in_the_manual_are_read():
    manual = (EXAMPLES.parent / "docs/apply.md").read_text()
    plans = [parse_plan(text.encode()) for text in re.findall(r"```toml\n(.*?)```", manual, re.S)]
    assert [rule.label for plan in plans for rule in plan.rules] == [
        "mesh%depth",
        "tally.c:31",
        "stream",
    ]
