"""DuckDB, set up to stay off the network and out of the user's directories."""

import functools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb


@functools.cache
def _instance() -> duckdb.DuckDBPyConnection:
    spill = Path(tempfile.gettempdir(), f"whymiss-{os.urandom(8).hex()}")  # made only if needed
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,  # or a file's metadata could ask for one
            "enable_external_file_cache": False,  # plain_path gives many files the same name
            "python_enable_replacements": False,
            "temp_directory": str(spill),
            "threads": 1,  # more only slow a small profile down; see use_threads
        }
    )


def connect() -> duckdb.DuckDBPyConnection:
    """Starting an instance takes 20 ms, so connections share one; temporary views are their own."""
    return _instance().cursor()


def use_threads(connection: duckdb.DuckDBPyConnection, many: bool) -> None:
    """For all connections, from now on."""
    connection.execute("RESET threads" if many else "SET threads = 1")


@contextmanager
def plain_path(directory: Path) -> Iterator[str]:
    """Another name for a directory, since DuckDB expands ~ and globs and takes only UTF-8."""
    descriptor = os.open(directory, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)
