"""The shadow stack under irregular control flow."""

import pytest
from simulate.harness import Program, feed

from whymiss.events.records import Kind

TOP = 0x7000_0000_0000
A = 0x10000


@pytest.fixture
def program():
    program = Program()
    program.thread.set_stack(TOP - (8 << 20), TOP)
    program.main = program.call("main", TOP - 64)
    return program


def test_recursion_is_counted_once(program):
    for depth in range(2, 5002):
        program.call("f", TOP - 64 * depth)
        program.load(A)
    assert len(program.thread.calls()) == 5001
    program.ret(TOP - 128)
    program.load(A)
    assert program.inclusive("loads") == {"main": 5002, "f": 5001}


def test_longjmp_ends_frames_at_the_next_call(program):
    for depth, function in enumerate("fgh", 2):
        program.call(function, TOP - 64 * depth)
    after = program.call("after", TOP - 128)
    program.load(A)
    assert program.thread.calls() == (after, program.main)
    assert program.inclusive("loads") == {"main": 1, "f": 0, "g": 0, "h": 0, "after": 1}


def test_tail_calls_are_callees_and_do_not_pile_up(program):
    site = program.call("even", TOP - 128)
    for function in ["odd", "even"] * 50:
        program.load(A)
        program.enter(function, TOP - 128)
    assert program.thread.calls() == (site, program.main)
    program.ret(TOP - 128)
    assert program.thread.calls() == (program.main,)
    assert program.inclusive("loads") == {"main": 101, "even": 101, "odd": 50}


@pytest.mark.parametrize("other", [TOP - 4096, TOP + (1 << 30), A])
def test_a_handler_or_coroutine_on_any_stack_leaves_the_frames_alone(program, other):
    site = program.call("f", TOP - 128)
    program.enter("handler", other)
    program.call("g", other - 64)
    program.ret(other - 64)
    program.ret(other)
    assert program.thread.calls() == (site, program.main)
    program.call("never returns", other - 64)
    program.ret(TOP - 128)
    assert program.thread.calls() == (program.main,)


def test_a_forked_child_continues_the_calls_but_not_the_costs(program):
    program.call("fork", TOP - 128)
    program.load(A, A)
    child = program.simulator.add_thread(program.space.fork(), 1, 1, 0)
    child.inherit(program.thread)
    assert child.calls() == program.thread.calls()
    feed(child, [program.record(Kind.RETURN, TOP - 128)])
    assert child.calls() == (program.main,)
    inclusive = program.simulator.results().inclusive
    assert inclusive["loads"][inclusive["process"] == 1].tolist() == [1, 1]
