"""The views of nodes, pages, sharing and waits, on a real program and held equal to SQL."""

import re

import pytest
from driver import TWO_LEVEL, query
from outcomes import save_job, team
from page.small_machines import PLACES, machine_file

from whymiss.report.page import page_data, page_html
from whymiss.report.page.views import diagram, nodes, pages
from whymiss.text import count, duration, percent

PAGE = 4096
LINES = "sum(reads + writes)::BIGINT"
REMOTE = "sum((reads + writes) * (node != home)::INTEGER)::BIGINT"


@pytest.fixture(scope="module")
def profile(profile_of, tmp_path_factory):
    """Eight threads on four nodes, and then on eight."""
    directory = tmp_path_factory.mktemp("machines")
    first, second = machine_file(directory, 4, 2), machine_file(directory, 8, 1)
    return profile_of(PLACES, "--machine", second, machine=first, threads=8)


@pytest.fixture(scope="module")
def file(page_of, profile):
    return page_of(profile)


@pytest.fixture(scope="module")
def ask(profile):
    """Tuples. MINE stands for the first machine's rows."""

    def ask(sql):
        rows = query(profile, sql.replace("MINE", "machine = '4 nodes'"))
        return [tuple(row.values()) for row in rows]

    return ask


@pytest.fixture(scope="module")
def table_start(ask):
    [(start,)] = ask("SELECT min(address) FROM page_traffic WHERE MINE AND object = 'table'")
    return start


def counters(tab):
    pairs = tab.page.locator("[data-pair]").evaluate_all(
        "all => all.map(each => [each.dataset.pair, each.querySelector('.counter').textContent])"
    )
    return {tuple(map(int, pair.split())): text for pair, text in pairs if text != "0"}


def enter(tab, key, text):
    field = tab.page.locator(f"input[data-key='{key}']")
    field.fill(str(text))
    field.press("Enter")
    return tab.settle()


def figures(tab):
    terms = tab.page.locator(".stats dt, .stats dd").all_text_contents()
    return dict(zip(terms[::2], terms[1::2], strict=True))


def click_bar(tab, chart, index):
    bar = tab.page.locator(f"[data-chart={chart}] .point").nth(index)
    bar.scroll_into_view_if_needed()
    box = bar.bounding_box()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    tab.page.wait_for_selector(".hovertext")
    with tab.page.expect_navigation():
        tab.page.mouse.down()
        tab.page.mouse.up()
    return tab.settle()


def heights(tab, chart):
    return {trace["name"]: trace["y"] for trace in tab.traces(chart)}


def time(seconds):
    return duration(seconds).replace("us", "µs")


def test_arrows_count_the_traffic_of_the_selection(tab, file, ask):
    def expected(condition):
        sql = (
            f"SELECT node, home, {LINES} FROM page_traffic WHERE MINE AND {condition} GROUP BY ALL"
        )
        return {(node, home): count(lines) for node, home, lines in ask(sql)}

    assert counters(tab.open(file, view="nodes")) == expected("true")
    assert counters(tab.click("misplaced")) == expected("object = 'misplaced'")
    assert counters(tab.open(file, view="nodes", phase=1)) == expected("phase = 1")
    tab.page.locator("[data-pair='2 2']").press("Enter")
    assert counters(tab.settle()) == expected("phase = 1 AND node = 2")


def test_thresholds_grade_remote_traffic_and_stay_in_the_url(tab, file, ask):
    [(lines,)] = ask(
        f"SELECT {LINES} FROM node_matrix WHERE MINE AND from_node = 1 AND to_node = 0"
    )
    tab.open(file, view="nodes")
    for busy, heavy, grade in ((1, 0, "light"), (0, 1, "busy"), (-1, 0, "heavy")):
        enter(enter(tab, "busy", lines + busy), "heavy", lines + heavy + (busy > 0) * 2)
        assert tab.page.locator("[data-pair='1 0']").get_attribute("class") == grade
    tab.page.reload()
    assert tab.settle().page.locator("[data-pair='1 0']").get_attribute("class") == "heavy"


def test_more_than_four_nodes_get_a_matrix(tab, file, ask):
    [trace] = tab.open(file, view="nodes").choose("machine", "8 nodes").traces("matrix")
    cells = {
        (n, home): text
        for n, row in enumerate(trace["text"])
        for home, text in enumerate(row)
        if text
    }
    pairs = ask(f"SELECT from_node, to_node, {LINES} FROM node_matrix WHERE NOT MINE GROUP BY ALL")
    assert cells == {(node, home): count(lines) for node, home, lines in pairs}


def test_the_topology_shows_each_cores_and_each_memorys_load(tab, file, ask):
    def loads(condition):
        rows = ask(
            "SELECT sum(llc_misses)::BIGINT FROM costs "
            "JOIN threads USING (machine, process, thread)"
            f" WHERE MINE AND {condition} GROUP BY core ORDER BY core"
        )
        return [count(misses) for (misses,) in rows]

    cores = (
        tab.open(file, view="topology").choose("load", "LLC misses").page.locator("[data-core] b")
    )
    assert cores.all_text_contents() == loads("true")
    [(served,)] = ask(f"SELECT {LINES} FROM node_matrix WHERE MINE AND to_node = 0")
    memory = tab.page.locator("[data-node='0'] > [data-heat]")
    assert (memory.text_content(), memory.get_attribute("data-heat")) == (
        f"memory{count(served)} lines",
        "4",
    )
    tab.open(file, view="topology", variable="placed", **{"topology.load": "LLC misses"})
    assert cores.all_text_contents() == loads("object = 'placed'")
    assert "thread=5" in tab.click("core 5").page.url


def test_the_histogram_adds_up_and_marks_excessive_remote_access(tab, file, ask):
    each = ask(f"SELECT {LINES}, {REMOTE} FROM page_traffic WHERE MINE GROUP BY address")
    tab.open(file, view="pages")
    for limit in (50, 90):
        local, mild, excessive = map(sum, heights(enter(tab, "limit", limit), "histogram").values())
        assert local == sum(lines - remote for lines, remote in each)
        assert mild + excessive == sum(remote for _, remote in each)
        assert excessive == sum(r for lines, r in each if r >= 64 and 100 * r >= limit * lines)
    most = sorted((lines for lines, _ in each), reverse=True)[:10]
    assert [row["lines"] for row in tab.rows("most")] == list(map(count, most))


def test_a_region_is_typed_or_clicked(tab, file, ask, table_start):
    tab.open(file, view="pages")
    enter(enter(tab, "from", f" 0X{table_start + 8:X} "), "to", f"{table_start + 2 * PAGE:x}")
    rows = ask(
        f"SELECT address, home, node, {LINES}, (sum({LINES}) OVER (PARTITION BY address))::BIGINT "
        f"FROM page_traffic WHERE MINE AND address - {table_start}::HUGEINT IN (0, {PAGE}) "
        "GROUP BY address, home, node ORDER BY ALL"
    )
    titles = "page", "home node", "source node", "lines", "share of the page"
    assert [tuple(row[title] for title in titles) for row in tab.rows("sources")] == [
        (hex(address), str(home), str(node), count(lines), share(lines, whole))
        for address, home, node, lines, whole in rows
    ]
    assert "not an address" in enter(tab, "to", "table").text()
    tab.open(file, view="pages", variable="misplaced")
    assert tab.text(".card h2") == "misplaced"
    assert click_bar(tab, "histogram", 3).text(".card h2") == "A region"
    assert "4 KiB to a bar" in tab.text()
    assert click_bar(tab, "histogram", 0).text(".card h2").startswith("Page 0x")


def share(part, whole):
    """Python rounds halves to even and JavaScript away from zero."""
    return percent(part * (1 + 1e-12), whole)


def test_a_page_of_the_diagram_opens_its_analysis(tab, file, ask, table_start):
    second = table_start + PAGE
    here = f"WHERE MINE AND address >= {second} AND address < {second + PAGE}"
    tab.open(file, view="diagram", variable="table").choose("order", "address")
    by_node = ask(
        f"SELECT sum(reads)::BIGINT, sum(writes)::BIGINT FROM page_traffic {here} "
        "GROUP BY node ORDER BY node"
    )
    assert [y[1] for y in heights(tab, "diagram").values()] == list(map(sum, by_node))

    assert click_bar(tab, "diagram", 1).text(".card h2") == f"Page {second:#x}"
    assert [(row["variable"], row["elements"]) for row in tab.rows("contents")] == [
        ("table", "512\u20131,023")
    ]
    assert figures(tab)["first touched by"] == "thread 0"
    assert list(zip(*heights(tab, "directions").values(), strict=True)) == by_node
    by_phase = ask(f"SELECT {LINES} FROM page_traffic {here} GROUP BY phase ORDER BY phase")
    assert [(sum(each),) for each in zip(*heights(tab, "phases").values(), strict=True)] == by_phase
    for label, size in (("1 KiB", 1024), ("64 B", 64)):
        sections = ask(
            f"SELECT {LINES} FROM sections {here} AND node = 0 "
            f"GROUP BY address // {size} ORDER BY min(address)"
        )
        assert heights(tab.choose("section size", label), "sections")["node 0"] == [
            n for (n,) in sections
        ]


def test_the_diagram_goes_through_a_chosen_nodes_pages(tab, file, ask):
    addresses = ask("SELECT DISTINCT address FROM page_traffic WHERE MINE AND home = 2 ORDER BY 1")
    tab.open(file, view="diagram").choose("home node", 2).choose("order", "address").click("Next")
    assert [row["page"] for row in tab.rows("pages")] == [hex(each) for (each,) in addresses[16:32]]
    assert "Only one node uses this page" in tab.click(hex(addresses[20][0])).text()


def test_sharing_shows_who_writes_which_bytes(tab, file, ask):
    [(misses,)] = ask(
        "SELECT sum(false_sharing_misses)::BIGINT FROM costs WHERE MINE AND object = 'tallies'"
    )
    first = tab.open(file, view="sharing").rows("variables")[0]
    assert (first["variable"], first["false sharing"]) == ("tallies", count(misses))
    lines = ask(
        "SELECT cache_line, false_sharing_misses FROM contended_lines "
        "WHERE MINE AND kind = 'actual' AND objects = ['tallies'] ORDER BY 2 DESC"
    )
    shown = [
        (row["cache line"], row["false sharing"]) for row in tab.click("tallies").rows("lines")
    ]
    assert shown == [(hex(line), count(misses)) for line, misses in lines]
    uses = {
        (row["data"], row["at byte"], row["writers"])
        for row in tab.click(hex(min(lines)[0])).rows("uses")
    }
    assert uses == {(f"tallies[{n}].hits", str(16 * n), str(n)) for n in range(4)}


def test_locks_and_barriers_agree_with_their_views(tab, file, ask):
    [lock] = tab.open(file, view="locks").rows("locks")
    [(wait, hold)] = ask("SELECT wait, peak_hold FROM locks WHERE MINE AND object = 'guard'")
    assert (lock["lock"], lock["uses"], lock["wait"], lock["peak hold"]) == (
        "guard",
        "160",
        time(wait),
        time(hold),
    )
    barriers = ask(
        "SELECT line, arrivals, imbalance, slowest_thread FROM barriers "
        "WHERE MINE ORDER BY wait DESC"
    )
    titles = "line", "arrivals", "imbalance", "slowest thread"
    assert [tuple(row[title] for title in titles) for row in tab.rows("barriers")] == [
        (f"places.c:{line}", str(arrivals), percent(imbalance, 1), str(slowest))
        for line, arrivals, imbalance, slowest in barriers
    ]
    waits = ask(
        "SELECT sum(wait) FROM waits WHERE MINE AND kind = 'mutex' GROUP BY thread ORDER BY thread"
    )
    assert heights(tab, "threads")["locks"] == pytest.approx([wait for (wait,) in waits])
    assert tab.choose("thread", 3).rows("locks")[0]["uses"] == "20"


def test_folding_keeps_sums_and_the_busiest_page_and_is_said(
    tab, profile, ask, tmp_path, monkeypatch
):
    for module, rows in ((pages, 900), (diagram, 900), (nodes, 12)):
        monkeypatch.setattr(module, "_ROWS", rows)
    file = tmp_path / "page.html"
    file.write_text(page_html(page_data(profile)))
    tab.open(file, view="pages")
    assert re.search("Folded to fit.*joined in ranges.*Sums are exact", tab.text())
    [(lines, remote)] = ask(f"SELECT {LINES}, {REMOTE} FROM page_traffic WHERE MINE")
    local, *others = map(sum, heights(tab, "histogram").values())
    assert (local, sum(others)) == (lines - remote, remote)
    assert tab.rows("most")[0]["size"] == "4 KiB"
    [(address, lines)] = ask(
        f"SELECT address, {LINES} FROM page_traffic WHERE MINE GROUP BY ALL ORDER BY 2 DESC LIMIT 1"
    )
    tab.open(file, view="diagram", **{"diagram.page": f"{address:#x}-{PAGE}-0"})
    assert figures(tab)["lines read and written"] == count(lines)
    [(lines,)] = ask(
        f"SELECT {LINES} FROM sections WHERE MINE AND address // {PAGE} = {address // PAGE}"
    )
    assert (
        sum(map(sum, heights(tab, "sections").values())) == lines
        and "Sections are kept" in tab.text()
    )
    assert "between nodes is not divided by phase" in tab.view("Node traffic").text()


def test_the_same_address_in_two_ranks_is_two_pages(tab, page_of, tmp_path):
    job = save_job(tmp_path / "job", 2, {0: team(), 1: team()})
    rows = query(job, f"SELECT address, mpi_rank, {LINES} AS lines FROM page_traffic GROUP BY ALL")
    tab.open(page_of(job), view="pages")
    assert {(row["page"], row["rank"], row["lines"]) for row in tab.rows("most")} == {
        (hex(row["address"]), str(row["mpi_rank"]), count(row["lines"])) for row in rows
    }
    first = tab.rows("most")[0]
    assert figures(tab.click(first["page"]))["lines read and written"] == first["lines"]


def test_without_nodes_or_threads_each_view_says_what_to_run(tab, profile_of, page_of):
    tab.open(page_of(profile_of(PLACES, machine=TWO_LEVEL, threads=1)))
    remedies = dict.fromkeys(("Node traffic", "Pages", "Node diagram"), "whymiss run --machine")
    remedies |= {"Sharing": "--threads", "Side by side": "--machine", "What if": "--what-if"}
    remedies |= {"Miss curves": "whymiss sweep", "Reuse distances": "--reuse"}
    for title, remedy in remedies.items():
        assert remedy in tab.view(title).text(".no-data pre")
    assert TWO_LEVEL.stem in tab.view("Topology").text()
