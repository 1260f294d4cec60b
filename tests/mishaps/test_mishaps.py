"""A few pairs of scene and command. bench/hardships.py tries all of them."""

import pytest
from toolchain import need

from mishaps import scenes
from mishaps.stage import Stage

CASES = [
    (scenes.full_disk, "import"),
    (scenes.disk_that_fills, "record"),
    (scenes.descriptor_limit, "import"),
    (scenes.soft_descriptor_limit, "sample"),
    (scenes.strict_container, "record"),
    (scenes.result_of_another_user, "record"),
    (scenes.accents_in_the_c_locale, "sample"),
]


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    need("cc")
    return Stage(tmp_path_factory.mktemp("stage"))


@pytest.mark.parametrize(("scene", "command"), CASES)
def test_scene(stage, tmp_path, scene, command):
    scene(stage, command, tmp_path)
