"""Runs the examples of a page under docs/, as a reader who follows it from the top would.

A fenced block's language says what is done with it:

    ```sh                     run by bash, which stops at the first failure
    ```python                 run; a page's blocks share their variables
    ```sql                    run by `whymiss query` on the profile that the test names
    ```c title="pool.c"       saved under that name, whatever the language
    ```text                   left alone: output, or a synopsis

Any other block is an error, so that no example goes untested by oversight.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).parent.parent / "docs"
_BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    line: int
    language: str
    title: str | None
    code: str


class Outputs(dict):
    """What each example wrote to stdout and stderr."""

    def of(self, words):
        """Of the one example that has these words in it."""
        [output] = [output for example, output in self.items() if words in example.code]
        return output


def examples(page):
    text = (DOCS / page).read_text()
    found = [
        Example(text.count("\n", 0, block.start()) + 1, *block.groups())
        for block in _BLOCK.finditer(text)
    ]
    assert 2 * len(found) == len(re.findall(r"^ *```", text, re.MULTILINE)), f"{page}: odd fence"
    for each in found:
        assert each.title or each.language in ("sh", "python", "sql", "text"), f"{page}:{each.line}"
    return [each for each in found if each.title or each.language != "text"]


def run_examples(page, directory, profile=None, timeout=300):
    """Put what the page takes for granted, such as ./solver, in `directory` first."""
    from driver import WHYMISS, execute

    (own := directory / ".examples").mkdir()
    (own / "whymiss").write_text(f'#!/bin/sh\nexec {shlex.join(WHYMISS)} "$@"\n')
    (own / "whymiss").chmod(0o755)
    path = os.pathsep.join([str(own), os.path.dirname(sys.executable), os.environ["PATH"]])
    command = [sys.executable, "-u", "-P", __file__, page, own, profile or ""]
    result = execute(command, cwd=directory, env=os.environ | {"PATH": path}, timeout=timeout)
    logs = {each: own / str(each.line) for each in examples(page)}
    outputs = Outputs({each: log.read_text() for each, log in logs.items() if log.exists()})
    assert outputs, result.stderr
    last = list(outputs)[-1]
    assert result.returncode == 0, f"{page}:{last.line}\n{last.code}\n{outputs[last]}"
    return outputs


def _follow(page, logs, profile):
    variables = {"__name__": "__main__"}
    sys.path.insert(0, os.getcwd())
    for line, language, title, code in examples(page):
        with open(Path(logs, str(line)), "wb") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code)
        elif language == "sh":
            subprocess.run(["bash", "-eo", "pipefail", "-c", code], check=True)
        elif language == "sql":
            from whymiss.cli.commands import app  # here, which spares each query the start-up

            app(["query", profile, code], exit_on_error=False)
        else:
            exec(compile("\n" * line + code, DOCS / page, "exec"), variables)


if __name__ == "__main__":
    _follow(*sys.argv[1:])
