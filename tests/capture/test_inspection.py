"""What capture reads before it follows a program: executables and lists of mappings."""

import mmap
import os
import sys
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from whymiss.capture.memory import ProcessMemory
from whymiss.capture.programs import check_command
from whymiss.errors import WhymissError

reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
ELF_HEADER = Path(sys.executable).read_bytes()[:64]


@reusing_fixtures
@given(st.sampled_from([b"", b"#!", b"#! /bin/", b"\x7fELF", ELF_HEADER]), st.binary(max_size=300))
def test_any_file_is_accepted_or_refused_in_a_sentence(tmp_path, opening, rest):
    program = tmp_path / "program"
    program.unlink(missing_ok=True)
    program.write_bytes(opening + rest)
    program.chmod(0o755)
    try:
        path, _ = check_command([str(program)])
    except WhymissError as error:
        assert str(error).endswith(".") and "\n" not in str(error)
    else:
        assert os.path.isfile(path)


@reusing_fixtures
@given(st.text(" \t\n-é:[]a", min_size=1, max_size=12))
def test_mapped_files_keep_their_names(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(b"contents")
    memory = ProcessMemory(os.getpid())
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ):
        (mapping,) = [each for each in memory.mappings() if each.path == str(path)]
        assert memory.read(mapping.start, 8) == b"contents"
    memory.close()
