"""Tells the programmer's own code from that of the toolchain and of installed libraries."""

import os
import re

RUNTIME_FILE = re.compile(
    r"(ld(?=-(linux|musl|\d))|lib(c|m|mvec|pthread|dl|rt|gcc_s|stdc\+\+|c\+\+|c\+\+abi"
    r"|gomp|omp|iomp5|gfortran|quadmath|atomic|unwind|std|jemalloc|tcmalloc\w*|mimalloc))"
    r"(-[\w.-]+)?\.(so|a$)"
)
LINKED_LIBRARY = re.compile(r".* \((lib[\w+]+\.a)\)")  # as a module: /bin/solver (libc.a)
# MPI libraries, their plug-ins and their transports. DuckDB reads this pattern too.
MPI_FILE = (
    r"/(lib(mpi|mpich|mpichcxx|mpichfort|mpicxx|mpifort|mpi_\w+|open-pal|open-rte|pmi[x2]?|uc[mpst]"
    r"|uct_\w+|fabric|psm2|mca_\w+)|mca_\w+)\.so[.0-9]*$"
)
OWN_RUNTIME = "/whymiss/capture/_runtime."  # which is loaded into every simulated program
OWN_INTERPOSER = "/whymiss/interpose/_library."  # and this into those that run natively
LIBRARY_SOURCE = re.compile(
    r"^/usr/(local/)?include/|^/rustc?/|/include/c\+\+/|/lib(64)?/(gcc|clang|rustlib)/"
    r"|/\.cargo/(registry|git)/"
)
LIBRARY_NAMESPACES = frozenset(["std", "__gnu_cxx", "core", "alloc", "hashbrown"])
LIBRARY_FUNCTION = re.compile(
    rf"([\w:*& ]+ )?<?({'|'.join(LIBRARY_NAMESPACES)}|__rustc)::|operator new|__r(ust|dl)_"
)


def library_name(path: str) -> str:
    linked = LINKED_LIBRARY.fullmatch(path)
    return linked[1] if linked else os.path.basename(path)


def is_runtime(path: str) -> bool:
    """Whether a file is a language's run-time library, which nobody is going to edit."""
    is_own = OWN_RUNTIME in path or OWN_INTERPOSER in path
    return is_own or bool(RUNTIME_FILE.match(library_name(path)))


def is_library_source(path: str) -> bool:
    return bool(LIBRARY_SOURCE.search(path))


def is_library_function(name: str) -> bool:
    """For code without debug info, which has only its name to go by."""
    return bool(LIBRARY_FUNCTION.match(name))
