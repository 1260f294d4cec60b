"""Sampling through perf_event, live or from a recording."""
