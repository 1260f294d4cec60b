"""Real profiles, their pages, and a browser that fails a test on any error or request."""

import functools
import re
import shutil
from urllib.parse import urlencode

import pytest
from driver import TWO_SOCKET, whymiss
from playwright.sync_api import sync_playwright
from toolchain import EXAMPLES, need

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync", "--enable-unsafe-swiftshader"]
LAPTOP = {"width": 1366, "height": 768}
# A live page's server exits with its run, perhaps in the middle of a request.
SERVER_GONE = re.compile(r"net::ERR_(EMPTY_RESPONSE|CONNECTION_(REFUSED|RESET))")
OWN_SCHEMES = ("data:", "blob:")


class Tab:
    """`page` is Playwright's. Every action waits until the view has been drawn."""

    def __init__(self, page):
        self.page, self.problems, self._url = page, [], None
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("console", self._on_console)
        page.on("request", self._on_request)

    def open(self, target, **state):
        """`target` is a file, or the URL of a server that the test started."""
        self._url = target if isinstance(target, str) else target.as_uri()
        self.page.goto("about:blank")
        self.page.goto(f"{self._url}#{urlencode(state)}" if state else self._url)
        return self.settle()

    def settle(self):
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        self.page.wait_for_selector("main[aria-busy=false]", state="attached")
        return self

    def view(self, title):
        return self.click(title, "nav")

    def click(self, text, within="main"):
        """A link or a button."""
        controls = self.page.locator(within).locator("a, button")
        controls.get_by_text(text, exact=True).first.click()
        return self.settle()

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).select_option(label=str(option))
        return self.settle()

    def text(self, selector="main"):
        return self.page.locator(selector).first.inner_text()

    def rows(self, table):
        """The text of a table's cells, by column title."""
        titles, *rows = self.page.locator(f"[data-table='{table}'] tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        )
        return [dict(zip(titles, row, strict=True)) for row in rows]

    def traces(self, chart):
        """The data that Plotly was given, or a figure's series."""
        return self.page.locator(f"[data-chart='{chart}'] > div").evaluate(
            """plot => JSON.parse(JSON.stringify(plot.data,
                (key, value) => ArrayBuffer.isView(value) ? [...value] : value))"""
        )

    def _on_console(self, message):
        if message.type == "error" and not SERVER_GONE.search(message.text):
            self.problems.append(message.text)

    def _on_request(self, request):
        own = self._url if self._url.startswith("file:") else "/".join(self._url.split("/")[:3])
        if not request.url.startswith((*OWN_SCHEMES, own)):
            self.problems.append(f"request for {request.url}")


@pytest.fixture(scope="package")
def browser():
    need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport=LAPTOP) as context:
        # Preparing the views that a test never visits would cost each a second.
        context.add_init_script("window.requestIdleCallback = (work) => (window.idleWork = work)")
        tab = Tab(context.new_page())
        yield tab
    assert tab.problems == []


@pytest.fixture(scope="session")
def profile_of(build, tmp_path_factory):
    """profile_of(source, *options of run) profiles a program once; a bare name is an example."""

    @functools.cache
    def profile(source, *options, flags=(), machine=TWO_SOCKET, threads=4):
        program = build(EXAMPLES / source, "-O2", "-g", "-fopenmp", *flags)
        path = tmp_path_factory.mktemp("profile") / f"{program.name}.whymiss"
        choices = "--machine", machine, "--threads", threads, *options
        result = whymiss("run", "-o", path, *choices, "--", program)
        assert result.returncode == 0, result.stderr
        return path

    return profile


@pytest.fixture(scope="session")
def page_of(tmp_path_factory):
    """page_of(profile, *options of report) writes a page once."""

    @functools.cache
    def page(profile, *options):
        file = tmp_path_factory.mktemp("page") / "page.html"
        result = whymiss("report", profile, "--html", file, *options)
        assert result.returncode == 0, result.stderr
        return file

    return page
