"""Watches a variable that a program touches only when it prints."""

from whymiss.probes import Events, probe


@probe("accesses to _IO_2_1_stdout_")
def rare(events: Events) -> None:
    assert events.size.all()
