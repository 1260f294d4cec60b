"""Random code does the same translated as natively. bench/random_code.py tries many more seeds."""

import pytest
from toolchain import need

from sequences.catalogue import features
from sequences.trial import Trial


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    need("cc")
    if "AVX" not in features():
        pytest.skip("this CPU lacks the instructions")
    return Trial(range(60), tmp_path_factory.mktemp("sequences"))


@pytest.mark.parametrize(
    "way", ["probed", "interrupted", "bare-interrupted", "counted", "detailed"]
)
def test_translated_as_native(trial, way):
    assert trial.differences(way) == []
