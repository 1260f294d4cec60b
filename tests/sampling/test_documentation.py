import re

from documented import run_examples
from toolchain import need


def test_the_examples_run(perf_events, tmp_path):
    need("perf", "awk")
    outputs = run_examples("sampling-library.md", tmp_path)

    def first_number(words):
        return int(re.match(r"\d+", outputs.of(words))[0])

    assert first_number("first touches") >= 32  # even if all are huge pages
    assert first_number("samples from") == first_number("read back") > 0
    assert first_number("PERF_RECORD_SAMPLE") > 0
    assert outputs.of("decode(") == "['L1', 'L3'] [False  True]\n"
    assert len(outputs.of("counters.read").splitlines()) == 3
    assert outputs.of("perf script").count("awk") == 3
    assert "timer samples" in outputs.of("whymiss doctor")
