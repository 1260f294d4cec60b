"""Builds the compiled parts. Everything else is in pyproject.toml."""

import multiprocessing
import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE = Path("src")
GENERATED = Path("build/include")
JOBS = min(len(os.sched_getaffinity(0)), 8)
IS_X86 = sysconfig.get_platform() == "linux-x86_64"  # elsewhere no program is ever started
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


def preloaded(name: str, directory: str, headers: dict[str, str], **flags: list[str]) -> Extension:
    """A library that is loaded into the profiled program. Python never imports it."""
    GENERATED.mkdir(parents=True, exist_ok=True)
    for file, text in headers.items():
        if not (GENERATED / file).exists() or (GENERATED / file).read_text() != text:
            (GENERATED / file).write_text(text)
    depends = [*(GENERATED / file for file in headers), *(SOURCE / directory).glob("*.h")]
    return Extension(
        name,
        sorted(map(str, (SOURCE / directory).glob("*.c"))),
        include_dirs=[str(GENERATED)],
        depends=list(map(str, depends)),
        **flags,
    )


def interposer() -> Extension:
    from whymiss.capture.header import c_header
    from whymiss.interpose import layout, orders

    return preloaded(
        "whymiss.interpose._library",
        "whymiss/interpose/library",
        {"interpose.h": c_header([layout, orders])},
        extra_compile_args=["-std=gnu11", "-O2", "-fno-builtin", "-fvisibility=hidden"],
        extra_link_args=["-static-libgcc", "-Wl,-z,now,-z,noexecstack", "-ldl", "-pthread"],
    )


def runtime() -> Extension:
    from whymiss.capture.header import c_header

    return preloaded(
        "whymiss.capture._runtime",
        "whymiss/capture/runtime",
        {"layout.h": c_header()},
        extra_compile_args=[
            *("-std=gnu11", "-O2", "-ffreestanding", "-mgeneral-regs-only", "-fno-lto"),
            *("-fno-stack-protector", "-fno-strict-aliasing", "-fvisibility=hidden"),
        ],
        extra_link_args=["-nostdlib", "-Wl,-z,initfirst,-z,now,-z,defs,-z,noexecstack"],
    )


sys.path.insert(0, str(SOURCE))
multiprocessing.set_start_method("fork", force=True)  # any other would run this file again
setup(
    ext_modules=[
        *((runtime(), interposer()) if IS_X86 else ()),
        *cythonize(
            kernels(),
            nthreads=JOBS,
            build_dir="build",
            cache="CYTHON_CACHE_DIR" in os.environ,
            include_path=[str(SOURCE)],
            compiler_directives=DIRECTIVES,
        ),
    ],
    options={"build_ext": {"parallel": JOBS}},
)
