"""Measures the page of a profile with 2 M pages, 256 threads and 5,000 variables."""

import argparse
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from large_profile import write_large_profile
from measure import WHYMISS, measure, median, print_table
from playwright.sync_api import Browser, Page, sync_playwright
from workloads import SCRATCH

SIZE_LIMIT, WRITE_LIMIT, OPEN_LIMIT, CLICK_LIMIT = 25, 10, 3, 200  # MB, seconds twice, and ms
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", "--enable-unsafe-swiftshader"]

# Milliseconds from using a control until the view has been drawn and painted.
USE = """async (control) => {
    const main = document.querySelector("main");
    const drawn = new Promise((done) => new MutationObserver((_, observer) => {
        if (main.ariaBusy === "false") done(observer.disconnect());
    }).observe(main, { attributeFilter: ["aria-busy"] }));
    const start = performance.now();
    if (control.options) control.selectedIndex = (control.selectedIndex + 1) % control.length;
    control.dispatchEvent(new MouseEvent(control.options ? "change" : "click", { bubbles: true }));
    await drawn;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""
CONTROLS = {
    "a variable": "main a.pick.variable",
    "a thread": "#selection select[aria-label=thread]",
    "a node": "#selection select[aria-label=node]",
    "a phase": "#selection select[aria-label=phase]",
    "sorting": "main th:last-child button",
    "a menu": "main select",
    "the last menu": "main .controls > :last-child select",
    "a page": "main a[href*='diagram.page']:has(code)",
}


def opened(browser: Browser, file: Path) -> tuple[Page, float]:
    """A tab, and the seconds until it had drawn its first view and prepared the others."""
    tab = browser.new_page(viewport={"width": 1366, "height": 768})
    tab.on("pageerror", lambda error: print(f"The page failed: {error}", file=sys.stderr))
    tab.goto(file.as_uri())
    is_open = "document.body.classList.contains('open') && performance.now()"
    return tab, tab.wait_for_function(is_open).json_value() / 1000


def clicks(tab: Page, view: str) -> Iterator[tuple[str, float]]:
    """Goes to a view, and uses each kind of control that it has, starting afresh each time."""
    link = tab.locator("nav a").get_by_text(view, exact=True)
    yield "arriving", link.evaluate(USE)
    start = tab.evaluate("location.hash")
    for name, selector in CONTROLS.items():
        if (control := tab.locator(selector).first).count():
            yield name, control.evaluate(USE)
            link.evaluate("(link, start) => (link.href = start)", start)
            link.evaluate(USE)
    if tab.get_by_text("This view could not be drawn").count():
        sys.exit(f"{view} could not be drawn.")


def measure_clicks(tab: Page, views: list[str]) -> tuple[list[list[str]], list[str]]:
    """A row for each view, and the views that are too slow."""
    rows, slow = [], []
    for view in views:
        times = dict(clicks(tab, view))
        if max(times.values()) >= CLICK_LIMIT:
            slow.append(view)
        folded = "yes" if tab.get_by_text("Folded to fit.").count() else "no"
        figures = (
            f"{times[name]:.0f}" if name in times else "" for name in ["arriving", *CONTROLS]
        )
        rows.append([view, *figures, folded])
    return rows, slow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=3, help="times to write each page")
    repeat = parser.parse_args().repeat
    if not (chromium := shutil.which("chromium")):
        sys.exit("There is no chromium on the PATH; install it.")
    scratch = SCRATCH / "page"
    shutil.rmtree(scratch, ignore_errors=True)
    run, replay = scratch / "run.whymiss", scratch / "replay.whymiss"
    write_large_profile(run, with_experiments=False)
    write_large_profile(replay, with_experiments=True)
    # The limits are for one profile. The second page is there to fill the views of machines.
    pages = {
        "one profile": [str(run)],
        "two, a what-if and curves": [str(replay), "--compare", str(run)],
    }

    files, views, broken = [], [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        for number, (label, arguments) in enumerate(pages.items()):
            print(f"{label}...", file=sys.stderr)
            file = scratch / f"page-{number}.html"
            command = [*WHYMISS, "report", *arguments, "--html", str(file), "--force"]
            written = median(measure(command) for _ in range(repeat))
            tab, seconds = opened(browser, file)
            megabytes = file.stat().st_size / 1e6
            figures = megabytes, written.wall, written.cpu, seconds
            files.append([label, *(f"{figure:.1f}" for figure in figures)])
            broken += ["size"] * (megabytes >= SIZE_LIMIT) + ["opening"] * (seconds >= OPEN_LIMIT)
            broken += ["writing"] * (not number and written.wall >= WRITE_LIMIT)
            group = ":has(h2:text-is('Machines'))"
            titles = tab.locator(
                f"nav div{group if number else f':not({group})'} a"
            ).all_inner_texts()
            # The page opens on its first view, so that is arrived at last.
            rows, slow = measure_clicks(tab, titles if number else [*titles[1:], titles[0]])
            views += rows
            broken += slow
            tab.close()
    print_table(["page", "MB", "seconds to write", "of CPU", "seconds to open"], files)
    print()
    print_table(["ms to answer", "arriving", *CONTROLS, "folded"], views)
    if broken:
        sys.exit(f"Over the limit: {', '.join(broken)}.")


if __name__ == "__main__":
    main()
