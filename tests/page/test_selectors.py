"""The header offers the selection as a selector that probes accept."""

import ast

from whymiss.probes.selector import parse

AWKWARD = [
    "in",
    'heap at a "b".c:12',
    "x\\'\"); import os #",
    "<b>é</b>",
    "mesh%depth",
    "operator()",
]


def offered(tab):
    code = tab.page.locator(".selector code").text_content()
    [argument] = ast.parse(code.removeprefix("@"), mode="eval").body.args
    selector = parse(ast.literal_eval(argument))
    names = selector.variable.text, selector.function.text, selector.line.file.text
    return (*names, selector.line.number, selector.thread)


def test_the_selection_is_offered_as_a_selector(tab, profile_of, page_of):
    page = page_of(profile_of("first_touch.c", threads=8))
    assert not tab.open(page).page.locator(".selector").count()
    tab.open(page, variable="a", function="main", line="first_touch.c:17", thread=0)
    assert offered(tab) == ("a", "main", "first_touch.c", 17, 0)
    tab.click("Copy", "header")
    assert tab.page.evaluate("String(getSelection())") == tab.text(".selector code")
    for name in AWKWARD:
        tab.page.evaluate(
            "o => location.hash = new URLSearchParams(o)",
            {"variable": name, "function": name, "line": f"{name}:3"},
        )
        assert offered(tab.settle()) == (name, name, name, 3, None)
