import { card, choice, format, menu, noData, note } from "whymiss";
import { costTable } from "views/_costs.js";
import { fileOf, listing } from "views/_listing.js";
import { overAllPhases, phaseCosts } from "views/_phase.js";

const { percent, ratio } = format;
const SHORT_FILE = 150; // lines; such a file is shown whole

export default {
  title: "Source",
  group: "Code and data",
  order: 30,
  async render(page) {
    const costs = await page.table("costs", { except: ["line"] });
    const files = (await page.whole("source_files")).rows();
    if (!files.length) {
      return noData(
        "This profile has no source lines. Build the program with -g, and profile it again.",
        page.rerun(),
      );
    }
    const file = chosenFile(page, costs, files);
    const own = costs.filter(
      "line",
      (line) => line != null && fileOf(line) === file.value.file_name,
    );
    const extent = choice(page, "extent", "show", [
      ["costs", "lines near a cost"],
      ["all", "the whole file"],
    ]);
    const isLong = file.value.text?.split("\n").length > SHORT_FILE;
    return [
      await phaseCosts(page, "line"),
      card(
        { title: overAllPhases(page, file.value.file_name), controls: [file, isLong && extent] },
        warning(page, file.value),
        listing(page, file.value, own, costs.sum("memtime"), !isLong || extent.value === "all"),
      ),
      page.selection.line != null &&
        card(
          overAllPhases(page, `Variables at ${page.selection.line}`),
          costTable(page, costs.where({ line: page.selection.line }), "variable", { limit: 8 }),
        ),
      card(
        overAllPhases(page, "Costliest lines of all files"),
        costTable(page, costs, "line", { hottest: "variable", limit: 10 }),
      ),
    ];
  },
};

/** That of the selected line, or else the one from the menu, or else the costliest. */
function chosenFile(page, costs, files) {
  const times = new Map(files.map((file) => [file.file_name, 0]));
  for (const { line, memtime } of costs.groupBy(["line"], ["memtime"])) {
    if (line != null) times.set(fileOf(line), times.get(fileOf(line)) + memtime);
  }
  const total = costs.sum("memtime");
  const line = page.chosen("line");
  const names = [...times.keys()].sort((a, b) => times.get(b) - times.get(a));
  const name = [line && fileOf(line), page.option("file", ""), names[0]].find((each) =>
    times.has(each),
  );
  const options = names.map((each) => [
    each,
    `${each} (${percent(ratio(times.get(each), total))})`,
  ]);
  const element = menu("file", options, name, (next) =>
    page.select({ line: null, [page.optionKey("file")]: next }),
  );
  return { value: files.find((file) => file.file_name === name), element };
}

function warning(page, { file, state, text, after_build }) {
  const report = `whymiss report ${page.scope.word} --html FILE`;
  const rooted = `${report} --source-root DIR`;
  if (text == null) {
    const reasons = {
      withheld: ["Source code was left out of this page.", report],
      "no room": ["This file is too large for the room that was left in the page."],
      changed: [
        `${file} has changed since the run, or has moved, so it was left out. To show it as it is now, or as it was, name its directory:`,
        rooted,
      ],
      unverified: [
        `The profile has no checksum of ${file}: it could not be read during the run, or the profile is older than checksums. If you have it, name its directory:`,
        rooted,
      ],
    };
    return noData(...reasons[state]);
  }
  if (state === "changed")
    return note(
      "This file has changed since the run, so the costs may stand beside the wrong lines.",
    );
  if (state === "unverified")
    return note("The profile has no checksum of this file, so it may have changed since the run.");
  return (
    after_build &&
    note(
      "This file was modified after the program was built, so the costs may stand beside the wrong lines.",
    )
  );
}
