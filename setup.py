"""Builds the compiled parts. Everything else is in pyproject.toml."""

import sys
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


def runtime() -> Extension:
    """The library that is preloaded into the profiled program. Python never imports it."""
    sys.path.insert(0, str(SOURCE))
    from whymiss.capture.header import c_header

    header, text = Path("build/include/layout.h"), c_header()
    if not header.exists() or header.read_text() != text:
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(text)
    directory = SOURCE / "whymiss/capture/runtime"
    return Extension(
        "whymiss.capture._runtime",
        sorted(map(str, directory.glob("*.c"))),
        include_dirs=[str(header.parent)],
        depends=[str(header), str(directory / "runtime.h")],
        extra_compile_args=[
            *("-std=gnu11", "-O2", "-ffreestanding", "-mgeneral-regs-only", "-fno-lto"),
            *("-fno-stack-protector", "-fno-strict-aliasing", "-fvisibility=hidden"),
        ],
        extra_link_args=["-nostdlib", "-Wl,-z,initfirst,-z,now,-z,defs,-z,noexecstack"],
    )


setup(
    ext_modules=[
        runtime(),
        *cythonize(
            kernels(), build_dir="build", include_path=[str(SOURCE)], compiler_directives=DIRECTIVES
        ),
    ]
)
