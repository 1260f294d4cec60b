from documented import run_examples


def test_regions(tmp_path):
    outputs = run_examples("regions.md", tmp_path)
    assert "Measured only in relax (3 of 5 calls, after the first 2)" in outputs.of("late.whymiss")
    marked = outputs.of("marked.whymiss").splitlines()
    assert f"scratch,{2 * (2**16 - 1)}" in marked
    assert any("solve" in line.split() for line in marked)
    assert "pressure,1000" in outputs.of("heat.whymiss").splitlines()
    assert {"keys,8001", "values,8001"} <= {*outputs.of("pool.whymiss").splitlines()}


def test_replacing(tmp_path):
    assert run_examples("replacing.md", tmp_path).of("--replace").split()[:2] == ["42", "48"]
