import { bar, card, dataTable, format, h, legend, noData, stats } from "whymiss";
import { contendedLines } from "views/_contention.js";
import { most, ownerColumns, ownerName, range, spans, sum } from "views/_nodes.js";

const { address, count, percent, ratio } = format;
const COUNTS = ["loads", "stores", "false_sharing_misses", "true_sharing_misses"];
const MOST_THREADS = 32; // in the picture of a line
const [WRITTEN, READ] = ["var(--series-5)", "var(--series-0)"];

const misses = (row) => row.false_sharing_misses + row.true_sharing_misses;
const lineKey = (use) => [address(use.cache_line), use.process, use.rank ?? []].flat().join("-");
const member = (use) =>
  `${use.variable ?? "?"}${use.element == null ? "" : `[${use.element}]`}${use.field ? `.${use.field}` : ""}`;
const missColumns = [
  {
    title: "false sharing",
    value: "false_sharing_misses",
    help: "Misses after another thread wrote other bytes of the line",
  },
  {
    title: "true sharing",
    value: "true_sharing_misses",
    help: "Misses after another thread wrote the same bytes",
  },
];
const threadColumns = [
  {
    title: "writers",
    value: (row) => spans(row.uses.filter((use) => use.stores).map((use) => use.thread)),
  },
  {
    title: "readers",
    value: (row) => spans(row.uses.filter((use) => use.loads).map((use) => use.thread)),
  },
];

export default {
  title: "Sharing",
  group: "Threads and nodes",
  order: 50,
  about:
    "Cache lines that threads take from each other, by writing the same bytes (true sharing) or neighbouring ones (false).",
  async render(page) {
    if (page.scope.sampler) return contendedLines(page);
    const { totals } = page.scope;
    if (totals.false_sharing_misses == null)
      return noData("This profile has no counts of sharing; run the program again.", page.rerun());
    const [uses, all] = [await page.table("sharing"), await page.whole("sharing")];
    const potential = wouldBeShared(page, uses.filter("condition", Boolean).rows());
    if (!misses(totals)) {
      const isSerial = totals.threads <= totals.processes;
      const why = isSerial
        ? "The program ran one thread, so it shared nothing."
        : "No thread missed because another had written to its cache line.";
      return [noData(why, isSerial && page.rerun("--threads 8")), potential];
    }
    const costs = await page.table("costs");
    const own = costs.groupBy([], [...COUNTS, "l1_misses"])[0] ?? {};
    const lines = gathered(uses.where({ condition: null }).rows(), lineKey).sort(
      (a, b) => misses(b) - misses(a),
    );
    const opened = lines.find((line) => lineKey(line) === page.option("open", "")) ?? lines[0];
    return [
      stats(
        ["false sharing", count(own.false_sharing_misses ?? 0), "misses"],
        ["true sharing", count(own.true_sharing_misses ?? 0), "misses"],
        ["of L1 misses", percent(ratio(misses(own), own.l1_misses))],
      ),
      card("Variables", variableTable(page, await page.table("costs", { except: ["variable"] }))),
      opened &&
        lineCard(
          page,
          opened,
          all
            .where({
              cache_line: opened.cache_line,
              rank: opened.rank,
              process: opened.process,
              condition: null,
            })
            .rows(),
        ),
      card(
        { title: "Cache lines", about: "Counts here are of the time that a line was contended." },
        lineTable(page, lines, opened),
      ),
      potential,
    ];
  },
};

/** A row for each key, with its `uses` and their sums. */
const gathered = (uses, key) =>
  [...Map.groupBy(uses, key).values()].map((own) => ({
    ...own[0],
    ...Object.fromEntries(COUNTS.map((name) => [name, sum(own, (use) => use[name])])),
    uses: own,
  }));

function variableTable(page, costs) {
  const rows = costs.groupBy(["variable"], [...COUNTS, "l1_misses", "memtime"]).filter(misses);
  const greatest = most(rows, misses);
  return dataTable(page, "variables", {
    columns: [
      { title: "variable", pick: "variable" },
      {
        title: "misses",
        value: misses,
        show: (value) => bar(ratio(value, greatest), count(value)),
      },
      ...missColumns,
      {
        title: "of its L1 misses",
        value: (row) => ratio(misses(row), row.l1_misses),
        show: percent,
      },
      {
        title: "memory time",
        value: (row) => ratio(row.memtime, page.scope.totals.memtime),
        show: percent,
      },
    ],
    rows,
    sort: "misses",
    limit: 5,
  });
}

const lineTable = (page, lines, opened) =>
  dataTable(page, "lines", {
    columns: [
      {
        title: "cache line",
        value: "cache_line",
        text: true,
        show: (at, line) =>
          h(
            "a",
            {
              href: page.href({ "sharing.open": lineKey(line) }),
              class: "pick",
              "aria-current": line === opened,
            },
            h("code", address(at)),
          ),
      },
      ...ownerColumns(page),
      {
        title: "holds",
        value: (line) => [...new Set(line.uses.map((use) => use.variable))].join(", "),
      },
      ...threadColumns,
      { title: "stores", value: "stores" },
      { title: "loads", value: "loads" },
      ...missColumns,
    ],
    rows: lines,
    limit: 10,
  });

/** Every thread's uses, whatever is selected: a line is shared only by what the others do. */
function lineCard(page, line, uses) {
  const rows = gathered(uses, (use) =>
    JSON.stringify([member(use), use.offset, use.function, use.line]),
  );
  return card(
    `Cache line ${ownerName(page, line)}${address(line.cache_line)}`,
    picture(
      page,
      uses.filter((use) => use.offset != null),
    ),
    dataTable(page, "uses", {
      columns: [
        {
          title: "data",
          value: member,
          show: (text, use) => page.link("variable", use.variable, { text }),
        },
        { title: "at byte", value: "offset" },
        ...threadColumns,
        { title: "stores", value: "stores" },
        { title: "loads", value: "loads" },
        ...missColumns,
        { title: "function", pick: "function" },
        { title: "line", pick: "line" },
      ],
      rows: rows.sort((a, b) => misses(b) - misses(a)),
      limit: 8,
    }),
  );
}

function picture(page, uses) {
  if (!uses.length) return null;
  const size = Math.max(
    page.scope.description.caches[0].line,
    2 ** Math.ceil(Math.log2(most(uses, (use) => use.offset + 1))),
  );
  const threads = gathered(uses, (use) => use.thread).sort((a, b) => misses(b) - misses(a));
  const place = (from, to) => ({
    left: `${(100 * from) / size}%`,
    width: `${(100 * (to - from)) / size}%`,
  });
  const mark = (use) => {
    const style = {
      ...place(Math.max(0, use.offset), Math.min(size, use.offset + use.size)),
      background: use.stores ? WRITTEN : READ,
    };
    return h(
      "i",
      { style, title: `${member(use)}: ${count(use.stores)} stores, ${count(use.loads)} loads` },
      member(use),
    );
  };
  const row = ({ thread, uses: own }) => [
    page.link("thread", thread, { text: `thread ${thread}` }),
    h(
      "div",
      { class: "strip" },
      gathered(own, (use) => `${use.offset} ${use.size}`)
        .sort((a, b) => a.stores - b.stores)
        .map(mark),
    ),
  ];
  const ticks = range(8).map((n) =>
    h("span", { style: place((n * size) / 8, ((n + 1) * size) / 8) }, (n * size) / 8),
  );
  return [
    h(
      "div",
      { class: "shared-line" },
      h("span", "byte"),
      h("div", ticks),
      threads
        .slice(0, MOST_THREADS)
        .sort((a, b) => a.thread - b.thread)
        .map(row),
    ),
    legend([
      [WRITTEN, "written"],
      [READ, "only read"],
    ]),
    threads.length > MOST_THREADS &&
      h(
        "p",
        { class: "about" },
        `These are the ${MOST_THREADS} threads with the most misses, of ${threads.length}.`,
      ),
  ];
}

function wouldBeShared(page, uses) {
  const columns = [
    { title: "variable", pick: "variable" },
    { title: "would be shared", value: "condition" },
    { title: "cache lines", value: (row) => new Set(row.uses.map(lineKey)).size },
    {
      title: "aligned to",
      value: (row) =>
        row.uses.reduce((least, use) => Math.min(least, use.alignment ?? NaN), Infinity),
      show: format.bytes,
    },
    ...threadColumns,
    { title: "stores", value: "stores" },
  ];
  const rows = gathered(uses, (use) => `${use.condition} ${use.variable}`);
  return (
    rows.length > 0 &&
    card(
      "Potential sharing",
      dataTable(page, "potential", { columns, rows, sort: "stores", limit: 10 }),
    )
  );
}
