"""Puts every command that saves a result through every mishap of tests/mishaps."""

import argparse
import sys
import tempfile
import traceback
from pathlib import Path

import pytest

sys.path.pop(0)  # the modules here would hide those of the tests
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from mishaps.scenes import SCENES
from mishaps.stage import COMMANDS, Stage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of scenes or commands; the default is all")
    names = parser.parse_args().names
    commands = [name for name in COMMANDS if name in names] or COMMANDS
    failures = []
    print(" " * 24, *(f"{command:7}" for command in commands))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        stage = Stage(Path(scratch))
        for scene in [scene for scene in SCENES if scene.__name__ in names] or SCENES:
            verdicts = []
            for command in commands:
                try:
                    scene(stage, command, Path(tempfile.mkdtemp(dir=scratch)))
                    verdicts.append("ok")
                except pytest.skip.Exception:
                    verdicts.append("-")
                except Exception:
                    verdicts.append("FAILED")
                    failures.append(f"{scene.__name__}, {command}: {traceback.format_exc(-1)}")
            print(f"{scene.__name__:24}", *(f"{each:7}" for each in verdicts), flush=True)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
