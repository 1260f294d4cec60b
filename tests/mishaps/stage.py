"""Each command that saves a result, and the judgement of how it ended."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from driver import TWO_LEVEL, WHYMISS, execute, query, totals

from whymiss.trace.container import Reader

HERE = Path(__file__).parent
COMMANDS = "run", "record", "replay", "sample", "import", "report"
STORES = 1000  # to the witness, as in hazard.h
SAMPLES = 100


class Stage:
    """A directory with what the commands read, which is made when it is first needed."""

    def __init__(self, directory):
        self.directory = directory
        self.earlier, self.program = cache(self._earlier), cache(self._program)

    def _program(self, name):
        source = shutil.copy(HERE / f"{name}.c", self.directory)
        flags = "-O1", "-g", "-I", HERE
        subprocess.run(["cc", *flags, source, "-o", self.directory / name], check=True)
        return self.directory / name

    def _earlier(self, command):
        """A result of the command."""
        output = self.directory / f"earlier-{command}"
        result = execute(self.words(command, output))
        assert result.returncode == 0, result.stderr
        return output

    def _samples(self):
        rows = [f"grid,{4096 + 8 * n},{10 + n}\n" for n in range(SAMPLES)]
        (path := self.directory / "samples.csv").write_text(
            "variable,addr,latency\n" + "".join(rows)
        )
        return path

    def words(self, command, output, *options):
        match command:
            case "run" | "record":
                rest = "--machine", TWO_LEVEL, "--", self.program("subject")
            case "sample":
                rest = "--", self.program("subject"), "long"
            case "replay":
                rest = "--machine", TWO_LEVEL, self.earlier("record")
            case "import":
                rest = (self._samples(),)
            case "report":
                return [*WHYMISS, command, self.earlier("run"), "--html", output, *options]
        return [*WHYMISS, command, *(["-o", output] if output else []), *options, *rest]

    def copy_earlier(self, command, path):
        """Returns its contents."""
        earlier = self.earlier(command)
        (shutil.copytree if earlier.is_dir() else shutil.copy)(earlier, path)
        return contents(path)


def contents(path):
    if path.is_dir():
        return {name: contents(path / name) for name in os.listdir(path)}
    return path.read_bytes() if path.exists() else None


def assert_whole(command, path):
    match command:
        case "run" | "replay":
            assert totals(path, "stores")["witness"] == (STORES,)
        case "record":
            reader = Reader(path)
            assert list(reader.chunks()) and not reader.ending
        case "sample":
            assert "witness" in totals(path, "stores")
        case "import":
            assert query(path, "SELECT count(*) AS n FROM samples") == [{"n": SAMPLES}]
        case "report":
            assert path.read_bytes().rstrip().endswith(b"</html>")


def assert_succeeded(command, result, path):
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    assert_whole(command, path)


def assert_refused(result, *causes):
    """In a sentence that holds one of the causes."""
    assert result.returncode == 2 and "Traceback" not in result.stderr, result.stderr
    sentence = result.stderr.partition("whymiss: ")[2]
    assert any(cause in sentence for cause in causes), result.stderr
