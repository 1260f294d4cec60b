"""The views of time agree with `query`."""

import itertools

import pytest
from driver import query

NODE_BANDWIDTH = 40  # GB/s


@pytest.fixture(scope="module")
def profile(profile_of):
    return profile_of("first_touch.c", threads=8)


def one(profile, sql):
    return next(iter(query(profile, sql)[0].values()))


def by_name(traces):
    return {trace.get("name"): trace for trace in traces}


def test_addresses_by_thread_and_by_level(tab, profile, page_of):
    tab.open(page_of(profile), view="addresses", variable="b")
    for thread, trace in enumerate(tab.traces("addresses")):
        own = f"FROM samples WHERE object = 'b' AND thread = {thread}"
        assert trace["name"] == f"thread {thread}"
        assert len(trace["x"]) == one(profile, f"SELECT count(*) {own}")
        if thread:  # an eighth of 64 MiB
            assert 8 * thread <= min(trace["y"]) < max(trace["y"]) < 8 * (thread + 1)
    assert thread == 7
    tab.choose("Colour by", "level").choose("Show", "L1 misses")
    rows = query(profile, "SELECT level, count(*) AS n FROM samples WHERE object = 'b' GROUP BY 1")
    expected = {row["level"]: row["n"] for row in rows if row["level"] != "L1"}
    assert {trace["name"]: len(trace["x"]) for trace in tab.traces("addresses")} == expected


def test_the_mouse_and_the_keyboard_zoom_the_addresses(tab, profile, page_of):
    tab.open(page_of(profile), view="addresses", variable="a", thread=5)
    plot = tab.page.locator("[data-chart=addresses] > div")

    def spans():
        return [high - low for low, high in plot.evaluate("plot => plot.ranges()")]

    whole, box = spans(), plot.bounding_box()
    tab.page.mouse.move(box["x"] + 400, box["y"] + 100)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + 600, box["y"] + 200, steps=3)
    tab.page.mouse.up()
    assert all(after < before / 3 for before, after in zip(whole, spans(), strict=True))
    assert tab.click("Zoom out") and spans() == pytest.approx(whole)
    plot.locator("canvas").press("+")
    assert spans() == pytest.approx([each / 2 for each in whole])
    plot.locator("canvas").press("0")
    assert spans() == pytest.approx(whole)


def test_what_is_painted_is_what_the_tooltip_and_the_legend_say(tab, profile, page_of):
    tab.open(page_of(profile), view="histograms", variable="c", thread=0)
    plot = tab.page.locator("[data-chart='latency by address']")
    orange = """canvas => new Uint32Array(canvas.getContext("2d")
        .getImageData(0, 0, canvas.width, canvas.height).data.buffer)
        .filter(pixel => pixel === 0xff009fe6).length"""
    assert plot.locator("canvas").evaluate(orange) > 1000
    plot.locator("canvas").hover(position={"x": 70, "y": 100})
    assert "DRAM: " in plot.locator(".tip").inner_text()
    plot.get_by_role("button", name="DRAM", exact=True).click()
    assert plot.locator("canvas").evaluate(orange) == 0


def test_histograms_add_up_the_weights(tab, profile, page_of):
    tab.open(page_of(profile), view="histograms", variable="c", node=1)
    own = "FROM samples WHERE object = 'c' AND thread >= 4"
    sums = "sum(weight) AS accesses, sum(weight * latency) AS latency"
    rows = query(profile, f"SELECT level, {sums} {own} GROUP BY 1")
    for measure in "accesses", "latency":
        for axis in "address", "set":
            drawn = {each["name"]: sum(each["y"]) for each in tab.traces(f"{measure} by {axis}")}
            assert drawn == pytest.approx({row["level"]: row[measure] for row in rows})
    in_set = one(profile, f"SELECT sum(weight) {own} AND level = 'L1' AND l1_set = 9")
    assert by_name(tab.traces("accesses by set"))["L1"]["y"][9] == in_set
    assert "L1" not in by_name(tab.choose("Cache", "L2").traces("accesses by set"))
    assert "remote DRAM" in [row["served by"] for row in tab.rows("levels")]


def test_histograms_of_few_samples_warn_of_chance(tab, profile, page_of):
    assert "by chance" not in tab.open(page_of(profile), view="histograms").text()
    few = one(profile, "SELECT count(*) FROM samples WHERE object = 'c' AND thread = 5")
    tab.open(page_of(profile), view="histograms", variable="c", thread=5)
    assert f"rest on {few} samples" in tab.text()


def test_a_click_on_a_lane_selects_its_variable(tab, profile, page_of):
    tab.open(page_of(profile), view="histograms")
    plot = tab.page.locator("[data-chart='accesses by address'] canvas")
    plot.hover()
    middle = tab.text(".tip").splitlines()[0]
    assert middle in "abc"
    plot.click()
    tab.page.wait_for_url(f"**variable={middle}*")


def test_the_timeline_shows_phases_misses_and_bandwidth(tab, profile, page_of):
    tab.open(page_of(profile), view="timeline")
    [lanes], [at_work] = tab.traces("lanes"), tab.traces("at work")
    traces = by_name(tab.traces("misses") + tab.traces("bandwidth"))
    assert lanes["lanes"] == [f"thread {number}" for number in range(8)]
    assert lanes["z"][1][0] is None  # while the first thread fills the arrays
    assert (at_work["y"][0], max(at_work["y"])) == pytest.approx((1, 8), 0.01)
    # All pages are on one node.
    traffic = map(sum, zip(traces["read"]["y"], traces["written"]["y"], strict=True))
    assert 0.9 * NODE_BANDWIDTH < max(traffic) < 1.001 * NODE_BANDWIDTH
    assert traces["L1 misses"]["y"][200] == pytest.approx(12.5, abs=0.1)  # a line is eight doubles
    rate = "sum(remote_bytes / model_seconds / 1e9 * memtime) / max(ended)"
    mean = sum(traces["read from other nodes"]["y"]) / len(traces["read"]["y"])
    assert mean == pytest.approx(one(profile, f"SELECT {rate} FROM timeline"))

    share = one(
        profile, "SELECT 100 * sum(memtime) FILTER (phase = 1) / sum(memtime) FROM timeline"
    )
    first = tab.rows("intervals")[0]
    assert (first["phase"][:2], first["memory time"]) == ("1:", f"{share:.1f}%")
    tab.click(first["phase"])
    assert tab.traces("at work")[0]["y"][0] == 0


def test_labels_of_nearby_regimes_keep_apart(tab, profile, page_of):
    places = tab.open(page_of(profile)).page.evaluate(
        """import("views/_labels.js").then(({ labelPlacer }) =>
            [0, 80, 0, 80, 40, 40].map((x) => ({ x, y: 0 })).map(labelPlacer()))"""
    )
    for first, second in itertools.combinations(places, 2):
        assert abs(first["x"] - second["x"]) > 45 or abs(first["y"] - second["y"]) > 12


def test_the_roofline_in_two_and_three_dimensions(tab, profile, page_of):
    tab.open(page_of(profile), view="roofline", thread=6)
    rows = query(profile, "FROM timeline WHERE thread = 6 ORDER BY started")
    longest = max(row["model_seconds"] for row in rows)
    rows = [row for row in rows if row["model_seconds"] >= longest / 1000]
    dots, core, _ = tab.traces("roofline")
    assert len(dots["x"]) == len(rows)
    for row, x, y in list(zip(rows, dots["x"], dots["y"], strict=True))[1:-1]:
        assert x == pytest.approx(row["flops"] / (row["read_bytes"] + row["written_bytes"]))
        assert y == pytest.approx(row["flops"] / row["model_seconds"] / 1e9)
    assert (core["x"][1], core["y"][1]) == (4, 40)  # 16 FLOPs a cycle at 2.5 GHz, and 10 GB/s
    assert "is held back by remote memory" in tab.text(".verdict")

    tab.choose("Form", "3D, with latency")
    dots = tab.traces("roofline in 3D")[-1]
    assert dots["y"] == pytest.approx([row["latency"] for row in rows])
    canvas, picture = tab.page.locator("canvas"), "canvas => canvas.toDataURL()"
    before = canvas.evaluate(picture)
    canvas.press("ArrowLeft")
    assert canvas.evaluate(picture) != before
    tab.choose("Form", "2D").choose("A point for each", "core")
    described = "plot => plot.data[0].describe(0)"
    assert tab.page.locator("[data-chart=roofline] > div").evaluate(described).startswith("core 6")
