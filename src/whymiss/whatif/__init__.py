"""Replays a trace as if the program's data were laid out or placed otherwise."""
