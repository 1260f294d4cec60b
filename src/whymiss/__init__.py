"""A memory profiler that names the variables behind a program's cache misses."""
