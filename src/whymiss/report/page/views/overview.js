import { card, command, format, h, noData, note, stats } from "whymiss";
import { accesses, breakdown, variableTable } from "views/_costs.js";

const { count, duration, gain, percent, ratio } = format;
const BRIEF = 3; // findings, until all are asked for
const TOP = 8; // variables
const LEAST_SHARE = 0.001;

// Each kind's heading, and the view that has its evidence.
const KINDS = {
  capacity: ["Too large for the cache", "curves"],
  conflict: ["Cache set conflicts", "histograms"],
  stride: ["Strided access", "addresses"],
  unused_bytes: ["Fetched but unused bytes", "layout"],
  tlb: ["TLB misses", "addresses"],
  false_sharing: ["False sharing", "layout"],
  true_sharing: ["True sharing", "sharing"],
  remote: ["Remote memory", "nodes"],
  lock: ["Lock contention", "locks"],
  imbalance: ["Load imbalance", "locks"],
  bank_conflict: ["DRAM bank conflicts", "dram"],
};

export default {
  title: "Overview",
  group: "Answer",
  order: 0,
  async render(page) {
    const remarks = await page.whole("remarks");
    const said = (kind) => remarks.where({ kind }).column("text");
    const costs = await page.table("costs", { except: ["variable"] });
    const least = LEAST_SHARE * costs.sum("memtime");
    const findings = (await page.whole("findings"))
      .rows()
      .map((row, n) => ({ ...row, number: n + 1 }));
    return [
      said("warning").map((text) => note(text)),
      await purposes(page),
      headline(page, await page.table("costs")),
      said("unadvised").length
        ? noData(
            page.has("sweeps")
              ? "A sweep makes no findings. A run or a replay does:"
              : "This profile was written without findings. A run to the end gives them:",
            page.rerun(),
          )
        : card(
            "What to change",
            said("verdict").map((text) => h("p", { class: "verdict" }, text)),
            findingList(page, findings),
          ),
      card(
        {
          title: "Where memory time goes",
          controls: [h("a", { href: page.href({ view: "variables" }) }, "All variables →")],
        },
        await variableTable(page, costs, {
          limit: TOP,
          split: "field",
          keep: (row) => row.memtime >= least,
        }),
        h("p", { class: "more" }, said("caveat").join(" ")),
      ),
    ];
  },
};

/** The page of a what-if, a sweep or a comparison was made for another view, and leads to it. */
async function purposes(page) {
  const lead = (view, ...text) => {
    const { title } = page.views.find(({ id }) => id === view);
    return note(text, " ", h("a", { href: page.href({ view }) }, `${title} →`));
  };
  const trials = (await page.whole("trial")).rows();
  const swept = (await page.whole("sweeps")).rows().map((sweep) => sweep.parameter);
  return [
    trials.map(({ changes, low, high, verdict }) =>
      lead(
        "what_if",
        h("b", `Gain: ${gain(low, high)}${verdict || "."} `),
        `These counts are those after the what-if changes: ${changes.join("; ")}.`,
      ),
    ),
    swept.length > 0 &&
      lead("curves", `This sweep varies ${swept.join(", ")}. Here the machine is unchanged.`),
    page.scopes.length > 1 &&
      lead("compare", `This page compares ${page.scopes.length} runs; these counts are of one.`),
  ];
}

function headline(page, costs) {
  const [all] = breakdown(costs, []);
  if (!all) return null;
  const total = page.scope.totals.memtime;
  const rate = (label, misses) =>
    misses != null && [label, percent(ratio(misses, accesses(all))), `${count(misses)} accesses`];
  const isPart = all.memtime < total * (1 - 1e-6);
  return stats(
    [
      "Memory time",
      duration(all.memtime),
      isPart ? `${percent(all.memtime / total)} of the whole` : "of all threads, ignoring overlap",
    ],
    page.scope.sampler && ["Samples", count(all.samples), all.samples < page.scope.fewSamples ? "too few for more than rough figures" : "on memory accesses"],
    all.timed > 0 && ["Latency", format.number(all.cycles / all.timed), "cycles, on average"],
    (!page.scope.sampler || all.stores != null) && ["Accesses", count(accesses(all)), `${percent(ratio(all.stores, accesses(all)))} are stores`],
    rate("Miss L1", all.l1_misses),
    rate("Miss the last level", all.llc_misses),
    rate("Miss the TLB", all.tlb_misses),
    all.remote_dram > 0 && [
      "Remote",
      percent(all.remote_dram / (all.local_dram + all.remote_dram)),
      "of reads from memory",
    ],
  );
}

function findingList(page, findings) {
  const [variable, name, line, rank] = ["variable", "function", "line", "rank"].map((key) =>
    page.chosen(key),
  );
  const matching = findings.filter(
    (finding) =>
      (variable == null || finding.variables.includes(variable)) &&
      (name == null || finding.function === name) &&
      (line == null || finding.place === line) &&
      (rank == null || (finding.ranks?.includes(rank) ?? true)),
  );
  const major = matching.filter((finding) => !finding.minor);
  const shown = page.option("findings", "")
    ? matching
    : (major.length ? major : matching).slice(0, BRIEF);
  const firstUnsure = shown.find((finding) => !finding.certain);
  const more = matching.length - shown.length;
  return [
    shown.map((finding) => [
      finding === firstUnsure && h("p", { class: "verdict" }, "Unsure, and may gain nothing:"),
      findingItem(page, finding),
    ]),
    findings.length > 0 &&
      !matching.length &&
      h("p", { class: "verdict" }, "No finding is about the selection."),
    more > 0 &&
      h(
        "p",
        { class: "more" },
        h(
          "button",
          { onclick: () => page.setOption("findings", "all") },
          `Show ${format.plural(more, "more finding")}`,
        ),
      ),
  ];
}

function findingItem(page, finding) {
  const [title = finding.kind, evidence] = KINDS[finding.kind] ?? [];
  const view = page.views.find(({ id }) => id === evidence && !page.scope.lacks?.[id]);
  const isOpen = page.option("test", 0) === finding.number;
  const toggle = () => page.setOption("test", isOpen ? null : finding.number);
  const only = finding.variables.length === 1 ? { variable: finding.variables[0] } : {};
  return h(
    "article",
    { class: finding.minor || !finding.certain ? "finding muted" : "finding" },
    h("span", { class: "number" }, finding.number),
    h(
      "div",
      h(
        "h3",
        title,
        finding.variables.map((name) => page.link("variable", name)),
        finding.ranks && h("small", `on ${format.plural(finding.ranks.length, "rank")}`),
      ),
      h("p", finding.cause),
      h("p", { class: "change" }, finding.change),
      h(
        "p",
        { class: "actions" },
        finding.place &&
          page.link("line", finding.place, { view: "source", text: `${finding.place} →` }),
        view && h("a", { href: page.href({ view: view.id, ...only }) }, `${view.title} →`),
        finding.commands.length > 0 &&
          h("button", { onclick: toggle, "aria-expanded": isOpen }, "Try it without editing"),
      ),
      isOpen && command(finding.commands.join("\n")),
    ),
    h(
      "p",
      { class: "gain" },
      !finding.certain && h("small", "no gain, or"),
      h("b", gain(finding.gain_low, finding.gain_high)),
      h(
        "small",
        !finding.certain ? "if it can be done" : finding.minor ? "minor" : "estimated speed-up",
      ),
    ),
  );
}
