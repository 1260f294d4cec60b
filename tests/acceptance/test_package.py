"""A wheel built from the source distribution works away from the checkout."""

import shutil
import sys

from documented import run_examples
from driver import execute
from toolchain import EXAMPLES

ROOT = EXAMPLES.parent
BUILD_TIMEOUT = 900  # seconds


def succeed(*command, **options):
    result = execute(command, timeout=BUILD_TIMEOUT, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_new_user_follows_the_tutorial(tmp_path, monkeypatch):
    source, installed = tmp_path / "source", tmp_path / "installed"
    products = shutil.ignore_patterns(".*", "build", "dist", "*.so", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, ignore=products)
    build_sdist = "from setuptools import build_meta; build_meta.build_sdist('..')"
    succeed(sys.executable, "-c", build_sdist, cwd=source)
    shutil.rmtree(source)

    # pip installs a source distribution by way of a wheel.
    [sdist] = tmp_path.glob("*.tar.gz")
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"
    succeed(sys.executable, "-m", "pip", "install", *offline, "--target", installed, sdist)

    monkeypatch.setenv("PYTHONPATH", str(installed))
    where = succeed(sys.executable, "-c", "import whymiss; print(whymiss.__file__)", cwd=tmp_path)
    assert where.startswith(str(installed))
    assert "zen4" in succeed(installed / "bin" / "whymiss", "machine", "list", cwd=tmp_path)

    outputs = run_examples("tutorial.md", tmp_path)
    assert "rainfall is walked in steps of 8,000 bytes" in outputs.of("run -o slow.whymiss")
    assert "views/overview.js" in (tmp_path / "slow.html").read_text()
    assert "Gain:" in outputs.of("--what-if")
    assert "is walked in steps" not in outputs.of("whymiss diff")
    assert "Memory time on host: -" in outputs.of("whymiss diff")
