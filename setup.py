"""Builds the compiled parts. Everything else is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE = Path("src")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
}


def kernels() -> list[Extension]:
    """Every module that imports cython is compiled."""
    return [
        Extension(
            ".".join(path.relative_to(SOURCE).with_suffix("").parts),
            [str(path)],
            include_dirs=[str(path.parent)],
            depends=[str(header) for header in path.parent.glob("*.h")],
            extra_compile_args=["-O2", "-g0"],
        )
        for path in sorted(SOURCE.rglob("*.py"))
        if "\nimport cython\n" in path.read_text()
    ]


setup(
    ext_modules=cythonize(
        kernels(), build_dir="build", include_path=[str(SOURCE)], compiler_directives=DIRECTIVES
    )
)
