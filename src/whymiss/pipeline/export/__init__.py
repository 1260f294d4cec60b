"""Replays a trace into other simulators' formats."""
